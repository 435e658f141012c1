"""Remake the small rigs that the pytest plugin and `procam check-method` use.

    python scripts/plugin_rigs.py

Users' stored scores depend on these files, so they change only with a note in the changelog.
"""

import argparse
import tempfile
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from procam import Rig, Setup
from procam.metrics import score
from procam.simulator.patterns import checkers
from procam.simulator.presets import load_preset
from procam.simulator.sparse import SparseMap
from procam.simulator.storage import read_arrays
from procam.simulator.tracing.settings import TraceSettings

FOLDER = Path(__file__).parents[1] / "src" / "procam" / "testing" / "rigs"
PROJECTOR_SCALE, CAMERA_SCALE = 0.25, 0.3
LINKS = 40_000
"""Per rig, for its global light."""
DROPPED_BITS = 16
"""Of a float32's 24. The rest is within 0.4% per weight, and a pixel sums many weights."""


def side_by_side(preset: str) -> Setup:
    setup = load_preset(preset)
    projector = setup.rescaled(PROJECTOR_SCALE).projector
    return setup.rescaled(CAMERA_SCALE).model_copy(update={"projector": projector})


def coaxial(preset: str) -> Setup:
    """One camera pixel to each of the projector's, as the learned separators need."""
    setup = load_preset(preset)
    tables = setup.rescaled(PROJECTOR_SCALE).model_dump(exclude_defaults=True)
    del tables["projector"]["distortion"]
    sensor = {key: tables["camera"][key] for key in ("full_well_e", "read_noise_e")}
    return Setup.model_validate(
        dict(setup) | {"rig": "coaxial", "projector": tables["projector"], "camera": sensor}
    )


SETUPS = {
    **{name: side_by_side(name) for name in ("flat", "curved", "glossy", "translucent")},
    "coaxial-curved": coaxial("curved"),
    "coaxial-glossy": coaxial("glossy"),
}


def thinned(links: SparseMap, count: int) -> SparseMap:
    """About so many of the links, drawn evenly by weight. Each row keeps its sum, and so white."""
    if len(links.columns) <= count:
        return links
    rows = torch.repeat_interleave(links.row_starts.diff().long())

    def row_sums(weights: Tensor) -> Tensor:
        return weights.new_zeros(len(weights), links.row_count).index_add_(1, rows, weights)[
            :, rows
        ]

    size = links.weights.double().sum(0)
    total = row_sums(size[None])[0].clamp(min=1e-30)
    # The root gives dim rows more links than their share of the light, and none gets less than one.
    quota = (total.sqrt() * count / (size / total.sqrt()).sum()).clamp(min=1)
    share = size / total * quota
    draws = share.cumsum(0).floor().diff(prepend=share.new_zeros(1))
    weights = links.weights.double() / share.clamp(1e-30, 1) * (draws > 0)
    weights *= row_sums(links.weights.double()) / row_sums(weights).clamp(min=1e-30)
    kept = draws > 0
    return SparseMap.from_entries(
        rows[kept], links.columns[kept], weights[:, kept].float(), links.row_count
    )


def save_small(rig: Rig, path: Path) -> None:
    """As ``Rig.save`` does, with rounded arrays and HDF5's stock compression."""
    with tempfile.TemporaryDirectory() as scratch:
        rig.save(Path(scratch, "rig.h5"))
        with h5py.File(Path(scratch, "rig.h5")) as whole, h5py.File(path, "w") as small:
            small.attrs.update(whole.attrs)
            for name, array in read_arrays(whole).items():
                if array.size < 100:
                    small[name] = array
                    continue
                if array.dtype == np.float32 and name != "truth/projector_xy":
                    bits = array.view(np.uint32) + np.uint32(1 << DROPPED_BITS - 1)
                    array = (bits >> DROPPED_BITS << DROPPED_BITS).view(np.float32)
                packing = {"compression": 9, "shuffle": True, "fletcher32": True}
                small.create_dataset(name, data=array, chunks=array.shape, **packing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SETUPS)}")
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument("--quality", type=float, default=0.5)
    arguments = parser.parse_args()
    for name in arguments.names or SETUPS:
        path = arguments.out / f"{name}.h5"
        rig = Rig.trace(SETUPS[name], 0, TraceSettings(quality=arguments.quality))
        image = checkers(rig.projector.shape, 5, [(0, 0)])
        traced, transport = rig(image), rig.transport
        total = len(transport.interreflection.columns) + len(transport.subsurface.columns)
        for layer in "interreflection", "subsurface":
            links = getattr(transport, layer)
            setattr(transport, layer, thinned(links, LINKS * len(links.columns) // max(total, 1)))
        save_small(rig, path)
        psnr = score(Rig.load(path)(image), traced).psnr
        print(f"{name}: {path.stat().st_size / 1e3:.0f} kB, {psnr:.1f} dB from the whole trace")


if __name__ == "__main__":
    main()
