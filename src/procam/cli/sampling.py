"""The options of the commands that sample setups."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from procam.cli.options import option

if TYPE_CHECKING:
    from procam.simulator.sampler import Ranges

MAX_COUNT = 100_000

RangesFile = Annotated[Path | None, option("FILE", "The sampler's ranges, as TOML.")]
Textures = Annotated[Path | None, option("DIR", "Images to cover sampled surfaces with.")]
Meshes = Annotated[Path | None, option("DIR", "Meshes to project on, in half of the setups.")]
Size = Annotated[
    int | None,
    option("PX", "The side of sampled setups' square panel; the camera follows it.", min=8),
]


def chosen_ranges(
    file: Path | None, textures: Path | None, meshes: Path | None, size_px: int | None
) -> "Ranges":
    from procam.datasets.assets import with_assets
    from procam.simulator.sampler import Ranges

    ranges = with_assets(Ranges.load(file) if file else Ranges(), textures, meshes)
    return ranges.sized(size_px) if size_px else ranges
