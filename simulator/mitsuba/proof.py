"""The child process of ``runtime.prove``: one tiny render whose answer is known on paper."""

import json
import math
import sys

from procam.errors import ProcamError
from procam.simulator.mitsuba.runtime import choose_variant, compiler

ALBEDO = 0.5


def main(variant: str) -> None:
    """Light a wall from 1 m with intensity π, so that its radiance equals its albedo."""
    import mitsuba as mi

    if variant:
        mi.set_variant(variant)
    variant = choose_variant()
    # Flushed first, so that the parent learns what was running even if the render aborts.
    print(json.dumps({"variant": variant, "compiler": compiler(variant)}), flush=True)
    scene = {
        "type": "scene",
        "integrator": {"type": "path"},
        "wall": {"type": "rectangle", "bsdf": {"type": "diffuse", "reflectance": ALBEDO}},
        "lamp": {"type": "point", "position": [0, 0, 1], "intensity": math.pi},
        "camera": {
            "type": "perspective",
            "fov": 1,
            "to_world": mi.ScalarTransform4f().look_at([0, 0, 1], [0, 0, 0], [0, 1, 0]),
            "film": {"type": "hdrfilm", "width": 4, "height": 4, "filter": {"type": "box"}},
        },
    }
    radiance = float(mi.render(mi.load_dict(scene), spp=4).numpy().mean())
    if not math.isclose(radiance, ALBEDO, rel_tol=0.01):
        sys.exit(f"it gave {radiance:.3g} where {ALBEDO} is right")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except ProcamError as error:
        print(json.dumps({"error": str(error)}))
        sys.exit(1)
