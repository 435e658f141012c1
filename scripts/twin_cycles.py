"""Captures that owe nothing to the operator, through devices that a twin does not model.

python scripts/twin_cycles.py FOLDER
procam import compennet FOLDER --out DATA
procam bench DATA --method twin --method compenhr --convention paper --steps 600 --seeds 3 --out RUN

Cycles renders every frame. The projector adds white, as one with a clear segment in its colour
wheel does. The lamp flickers. The camera saturates colours, sharpens, and stores JPEG files.
"""

from contextlib import closing
from pathlib import Path

import numpy as np
import torch
import typer
from PIL import Image, ImageEnhance, ImageFilter

from procam.benchmark.suites import find_parts
from procam.datasets.content import Content
from procam.seeds import derive_seed
from procam.simulator.frames import as_codes, to_array
from procam.simulator.rig import Rig

SETUPS = ("corner", "cloth")
COUNTS = {"train": 48, "validation": 4, "test": 12}
REFERENCES = {"black": 0, "gray": 128, "white": 255}
WHITE_SHARE = 0.2
FLICKER = 0.01
SATURATION = 1.2
JPEG_QUALITY = 90


@torch.no_grad()
def photograph(rig: Rig, image: np.ndarray, seed: int) -> Image.Image:
    light = rig.projector(as_codes(image))
    light = torch.lerp(light, light.amin(dim=1, keepdim=True).square(), WHITE_SHARE)
    lamp = 1 + FLICKER * np.random.default_rng(seed).standard_normal()
    capture = rig.camera.capture(rig.renderer.radiance(light * lamp), [seed])
    photo = ImageEnhance.Color(Image.fromarray(to_array(capture, np.uint8)[0])).enhance(SATURATION)
    return photo.filter(ImageFilter.UnsharpMask(radius=1, percent=50, threshold=0))


def main(folder: Path, samples_per_pixel: int = 32) -> None:
    """Write paired folders. A stopped run goes on."""
    suite = find_parts("compensation-ablations")[0][0]
    content, side_px = Content.plan(COUNTS, 0, None), 128
    images = {
        name: np.full((side_px, side_px, 3), code, np.uint8) for name, code in REFERENCES.items()
    }
    for split in COUNTS:
        (folder / "inputs" / split).mkdir(parents=True, exist_ok=True)
        for number, image in content.frames(split, side_px, side_px):
            images[f"{split}/{number:03}"] = image
            Image.fromarray(image).save(folder / "inputs" / split / f"{number:03}.png")
    for setup in SETUPS:
        # The trace only sets the exposure.
        traced = Rig.trace(suite.setups[setup])
        with closing(traced.with_renderer("cycles", samples_per_pixel)) as rig:
            for name, image in images.items():
                if not (path := folder / setup / "captures" / f"{name}.jpg").exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    photo = photograph(rig, image, derive_seed(0, setup, name))
                    photo.save(path, quality=JPEG_QUALITY)


if __name__ == "__main__":
    typer.run(main)
