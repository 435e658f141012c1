"""Score trained separators on captures by Cycles, through devices unlike those of their training.

python scripts/separation_cycles.py data results/models/learned-1 results/models/through-rig-1

The camera sees a window in the middle of each scene, in a dark room. The truth is Cycles' own.
"""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Annotated

import pandas as pd
import torch
import typer
from torch import Tensor
from torch.nn import functional

from procam import Rig, Setup
from procam.baselines.separation.calibration import pattern_codes, pattern_light
from procam.baselines.separation.protocol import Separated
from procam.baselines.separation.trained import TrainedSeparator
from procam.baselines.shared import model_key
from procam.benchmark.protocols.separation import capture_patterns, score_layers, true_layers
from procam.benchmark.suites.outline import Outline
from procam.simulator.camera import CameraModel
from procam.simulator.renderers import start_renderer

PIXEL_GAP = 0.15
GAMMA_ERROR = 0.2
"""The projector's true gamma, less the one that its frames undo."""
FLARE = 0.02
COLOUR_FRINGE_PX = 0.2
"""How far red and blue lie from green, at the middle of the window's sides."""
GAIN_NOISE = 0.01
CAMERA_GAMMA = 1.05
"""Of a camera that is taken for linear."""


def windowed(rig: Rig, side_px: int) -> Setup:
    """The rig's setup with gaps between the projector's pixels, and a narrower camera."""
    tables, camera = rig.setup.model_dump(exclude_none=True), rig.setup.camera
    del tables["ambient"]
    tables["projector"]["pixel_gap"] = PIXEL_GAP
    tables["camera"] |= {
        "width_px": side_px,
        "height_px": side_px,
        "throw_ratio": camera.throw_ratio * camera.width_px / side_px,
        "exposure": float(rig.camera.exposure),
    }
    return Setup.model_validate(tables)


def flawed_lens(radiance: Tensor) -> Tensor:
    """Lateral chromatic aberration and veiling flare. The true layers have them too."""
    channels = []
    for channel, sign in zip(radiance.split(1, dim=1), (-1, 0, 1), strict=True):
        zoom = 1 + sign * 2 * COLOUR_FRINGE_PX / radiance.shape[-1]
        matrix = (zoom * torch.eye(2, 3)).expand(len(channel), -1, -1)
        grid = functional.affine_grid(matrix, list(channel.shape), align_corners=False)
        channels.append(functional.grid_sample(channel, grid, "bicubic", "border", False))
    return torch.cat(channels, dim=1).lerp(radiance.mean(dim=(2, 3), keepdim=True), FLARE)


def captured(
    radiance: Tensor, layers: Tensor, setup: Setup, flawed: bool, bayer: str | None = None
) -> tuple[Tensor, Separated]:
    """A separator's light, from the radiance of its patterns and then of black; and the truth."""
    camera = CameraModel(setup.camera.model_copy(update={"bayer": bayer}))
    if flawed:
        gains = torch.randn(radiance.shape[1:], generator=torch.Generator().manual_seed(0))
        radiance, layers = flawed_lens(radiance) * (1 + GAIN_NOISE * gains), flawed_lens(layers)
    frames = camera.capture(radiance, range(len(radiance))) ** (1 / CAMERA_GAMMA if flawed else 1)
    light = pattern_light(frames[:-1], frames[-1:], camera.response, setup.projector.black_level)
    return light, Separated(*camera.expose(layers).split(1))


def cached(folder: Path, key: str, render: Callable[[], Tensor]) -> Tensor:
    if not (path := folder / f"{key}.pt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.save(render(), path)
    return torch.load(path, weights_only=True)


@torch.no_grad()
def scores(
    rig: Rig, separators: list[TrainedSeparator], side_px: int, spp: int, cache: Path
) -> dict[tuple[str, str], float]:
    """The mean PSNR of both layers, by the kind of capture and the method."""
    setup, start_px = windowed(rig, side_px), (rig.camera.shape[0] - side_px) // 2
    window = ..., slice(start_px, start_px + side_px), slice(start_px, start_px + side_px)
    projector, cycles = deepcopy(rig.projector), start_renderer("cycles", setup, spp, 0)
    projector.response.gamma.add_(GAMMA_ERROR)

    def white_layers() -> Tensor:
        layers = cycles.layers(projector(projector.flat(1.0)))
        return torch.cat([layers.direct, layers.global_])

    about = setup.model_dump_json(), spp, GAMMA_ERROR
    layers, found = cached(cache, model_key("layers", about, []), white_layers), {}
    black = setup.projector.black_level * layers.sum(dim=0, keepdim=True)
    for separator in separators:
        codes = pattern_codes(separator.patterns(), projector.shape, rig.projector.response)
        key = model_key("frames", about, [codes])
        frames = cached(cache, key, lambda codes=codes: cycles.radiance(projector(codes)))
        radiance = torch.cat([frames, black])
        kinds = {
            "the operator": (
                capture_patterns(rig, separator)[window],
                Separated(*(layer[window] for layer in true_layers(rig))),
            ),
            "Cycles, flawed projector": captured(radiance, layers, setup, False),
            "and flawed camera": captured(radiance, layers, setup, True),
            "and Bayer mosaic": captured(radiance, layers, setup, True, "RGGB"),
        }
        for kind, (light, truth) in kinds.items():
            both = score_layers(separator.separate(light, (start_px, start_px)), truth)
            found[kind, separator.name] = sum(float(one.psnr) for one in both.values()) / 2
    cycles.close()
    return found


def main(
    dataset: Path,
    models: list[Path],
    scenes: Annotated[int, typer.Option(help="How many of the first test scenes.")] = 3,
    side: int = 64,
    spp: int = 192,
    cache: Annotated[Path, typer.Option(help="Keeps the renders.")] = Path("cycles-renders"),
) -> None:
    """Print each scene's scores, and their means."""
    separators = [TrainedSeparator.load(path) for path in models]
    table = pd.DataFrame(
        {
            name: scores(Rig.load(dataset / "setups" / f"{name}.h5"), separators, side, spp, cache)
            for name in Outline.of_dataset(dataset).splits.test[:scenes]
        }
    )
    table["mean"] = table.mean(axis=1)
    print(f"{side}×{side} pixels, {spp} samples per pixel")
    print(table.loc[list(table.index.unique(0))].round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
