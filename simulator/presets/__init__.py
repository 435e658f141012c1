"""Ready-made setups."""

from os import PathLike
from pathlib import Path

from procam.errors import ProcamError
from procam.simulator.setup import Setup

_FOLDER = Path(__file__).parent


def preset_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_preset(name: str) -> Setup:
    if name not in preset_names():
        raise ProcamError(f"no preset named {name!r}; choose from {', '.join(preset_names())}")
    return Setup.load(_FOLDER / f"{name}.toml")


def find_setup(name_or_path: str | PathLike[str]) -> tuple[str, Setup]:
    """A preset, or else a TOML file, with the name that its results go by."""
    if str(name_or_path) in preset_names():
        return str(name_or_path), load_preset(str(name_or_path))
    path = Path(name_or_path)
    if not path.exists():
        raise ProcamError(
            f"{path}: no such file or preset; the presets are {', '.join(preset_names())}"
        )
    return path.stem, Setup.load(path)
