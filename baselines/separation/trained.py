"""A trained separator: its tiles, its network, and the one file that holds them."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines import checkpoints
from procam.baselines.separation.basis import TILE_PX
from procam.baselines.separation.protocol import Calibration, Separated
from procam.baselines.separation.tiles import repeated
from procam.baselines.separation.unet import Design, SeparationNet
from procam.baselines.training import seeded_weights
from procam.descriptions import Description, validate
from procam.errors import ProcamError

KIND = "separator"
FILE_NAME = "separator.pth"
MAX_PATTERNS = 3
_DARKEST_LEVEL = 1e-3


def light_level(light: Tensor, mean_pattern: float) -> float:
    """How bright the scene's bright parts are under white. It hardly depends on the pattern.

    The network sees light over this level, so it need not have met the camera's exposure.
    """
    sides = [min(side, TILE_PX) for side in light.shape[-2:]]
    means = functional.avg_pool2d(light, sides).mean(dim=0).amax(dim=0)
    return max(float(means.quantile(0.9)) / max(mean_pattern, _DARKEST_LEVEL), _DARKEST_LEVEL)


@dataclass(frozen=True)
class TrainedSeparator:
    name: str
    """The method's, such as ``learned-2``."""
    tiles: Tensor
    """``(N, h, w)`` of linear light in 0..1."""
    network: SeparationNet
    notes: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    """How it was trained. It is kept for the record only."""

    def fit(self, scenes: object) -> None:
        """It has learned already."""

    def calibrate(self, calibration: Calibration) -> None:
        calibration.require_aligned()

    def patterns(self) -> Tensor:
        return self.tiles[:, None].repeat(1, 3, 1, 1)

    def separate(self, captures: Tensor, origin_px: tuple[int, int] = (0, 0)) -> Separated:
        """Split light ``(N, 3, H, W)`` that has one pixel per projector pixel.

        Args:
            origin_px: The projector pixel (x, y) at the frames' top left.
        """
        if captures.ndim != 4 or captures.shape[:2] != (len(self.tiles), 3):
            raise ProcamError(
                f"captures: {self.name} needs the shape ({len(self.tiles)}, 3, H, W); "
                f"got {tuple(captures.shape)}"
            )
        light, tiles = captures.float(), self.tiles.to(captures.device)
        patterns = repeated(tiles, (light.shape[2], light.shape[3]), origin_px)
        level = light_level(light, float(tiles.mean()))
        layers = self.network.to(light.device).eval().in_blocks(light, patterns, level)
        return Separated(*layers.clamp_(min=0).split(1))

    def save(self, path: Path) -> None:
        about = _About(
            method=self.name, design=self.network.design, notes=self.notes, settings=self.settings
        )
        state = _stored(self.tiles, self.network).state_dict()
        checkpoints.save(path, KIND, state, about.model_dump())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read the file, or the one in a run's ``models/METHOD`` folder, onto the CPU."""
        path = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
        saved = checkpoints.Checkpoint.read(path)
        tiles = saved.tensors.get("tiles", torch.empty(0))
        if saved.kind != KIND or not _are_tiles(tiles):
            raise ProcamError(
                f"{path}: is not a trained separator; name the {FILE_NAME} that `procam learn` "
                "wrote, or a models/METHOD folder from `procam bench`"
            )
        about = validate(_About, saved.about, path)
        with seeded_weights(0):
            network = SeparationNet(len(tiles), about.design).eval()
        saved.load_into(_stored(torch.empty(tiles.shape), network))
        return cls(about.method, tiles.float(), network, about.notes, about.settings)


class _About(Description):
    method: str
    design: Design
    notes: str
    settings: dict[str, Any]


def _are_tiles(tiles: Tensor) -> bool:
    sized = tiles.ndim == 3 and tiles.numel() > 0 and len(tiles) <= MAX_PATTERNS
    return sized and tiles.is_floating_point() and bool(((tiles >= 0) & (tiles <= 1)).all())


def _stored(tiles: Tensor, network: SeparationNet) -> nn.ModuleDict:
    both = nn.ModuleDict({"network": network})
    both.register_buffer("tiles", tiles)
    return both
