"""A trained separator: its tiles, its network, and the one file that holds them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines import checkpoints
from procam.baselines.separation.basis import TILE_PX
from procam.baselines.separation.protocol import Calibration, Separated
from procam.baselines.separation.share_net import ShareDesign, ShareNet
from procam.baselines.separation.unet import Design, SeparationNet
from procam.baselines.training import seeded_weights
from procam.descriptions import Description, validate
from procam.errors import ProcamError

KIND, SHARE_KIND = "separator", "share separator"
"""Of a file with the paper's network, and of one with a ``ShareNet``."""
FILE_NAME = "separator.pth"
MAX_PATTERNS = 3
_DARKEST_LEVEL = 1e-3

Network = SeparationNet | ShareNet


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
    """Linear light in 0..1: gray ``(N, h, w)``, or for a ``ShareNet`` ``(N, 3, h, w)``."""
    network: Network
    notes: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    """How it was trained. It is kept for the record only."""

    def fit(self, scenes: object) -> None:
        """It has learned already."""

    @property
    def knows_phase(self) -> bool:
        """Whether it needs light that has one pixel per projector pixel."""
        return not isinstance(self.network, ShareNet) or self.network.design.knows_phase

    @property
    def period_px(self) -> float | None:
        """How large its patterns must appear, if it does not know their phase."""
        return self.network.design.period_px if isinstance(self.network, ShareNet) else None

    def calibrate(self, calibration: Calibration) -> None:
        if self.knows_phase:
            calibration.require_aligned()

    def patterns(self) -> Tensor:
        return (
            self.tiles.clone() if self.tiles.ndim == 4 else self.tiles[:, None].repeat(1, 3, 1, 1)
        )

    def separate(self, captures: Tensor, origin_px: tuple[int, int] = (0, 0)) -> Separated:
        """Split light ``(N, 3, H, W)``.

        Args:
            origin_px: The projector pixel (x, y) at the frames' top left, if it knows the phase.
        """
        if captures.ndim != 4 or captures.shape[:2] != (len(self.tiles), 3):
            raise ProcamError(
                f"captures: {self.name} needs the shape ({len(self.tiles)}, 3, H, W); "
                f"got {tuple(captures.shape)}"
            )
        light, tiles = captures.float(), self.tiles.to(captures.device)
        level = light_level(light, float(tiles.mean()))
        network = self.network.to(light.device).eval()
        layers = network.in_blocks(light, tiles, level, origin_px=origin_px)
        return Separated(*layers.clamp_(min=0).split(1))

    def save(self, path: Path) -> None:
        about = {
            "method": self.name,
            "design": self.network.design.model_dump(mode="json"),
            "notes": self.notes,
            "settings": self.settings,
        }
        kind = SHARE_KIND if isinstance(self.network, ShareNet) else KIND
        state = _stored(self.tiles, self.network).state_dict()
        checkpoints.save(path, kind, state, about)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read the file, or the one in a run's ``models/METHOD`` folder, onto the CPU."""
        path = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
        saved = checkpoints.Checkpoint.read(path)
        tiles = saved.tensors.get("tiles", torch.empty(0))
        if not _are_tiles(tiles, saved.kind):
            raise ProcamError(
                f"{path}: is not a trained separator; name the {FILE_NAME} that `procam learn` "
                "wrote, or a models/METHOD folder from `procam bench`"
            )
        build, design = _NETWORKS[saved.kind]
        about = validate(_About[design], saved.about, path)  # type: ignore[valid-type]
        with seeded_weights(0):
            network = build(len(tiles), about.design).eval()
        saved.load_into(_stored(torch.empty(tiles.shape), network))
        return cls(about.method, tiles.float(), network, about.notes, about.settings)


_NETWORKS: dict[str, tuple[Callable[..., Network], type[Description]]] = {
    KIND: (SeparationNet, Design),
    SHARE_KIND: (ShareNet, ShareDesign),
}
_D = TypeVar("_D")


class _About(Description, Generic[_D]):
    method: str
    design: _D
    notes: str
    settings: dict[str, Any]


def _are_tiles(tiles: Tensor, kind: str) -> bool:
    channels = {KIND: (), SHARE_KIND: (3,)}.get(kind)
    shaped = tiles.ndim >= 3 and tiles.shape[1:-2] == channels
    sized = shaped and tiles.numel() > 0 and len(tiles) <= MAX_PATTERNS
    return sized and tiles.is_floating_point() and bool(((tiles >= 0) & (tiles <= 1)).all())


def _stored(tiles: Tensor, network: nn.Module) -> nn.ModuleDict:
    both = nn.ModuleDict({"network": network})
    both.register_buffer("tiles", tiles)
    return both
