"""The HDF5 file that holds a rig. A dataset's `setups/NAME.h5` is one, with frames added."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.files import replacing
from procam.simulator.geometry import Geometry
from procam.simulator.hdf5 import new_file
from procam.simulator.setup import Setup
from procam.simulator.setup.model import TwinSetup

FORMAT = "procam"
FORMAT_VERSION = 1
MAX_COMPRESSION = 2000
"""Beyond what gzip can reach, so only a damaged file declares more bytes per byte stored."""

_GEOMETRY = {
    "depth": "depth_m",
    "normal": "normal",
    "albedo": "albedo",
    "projector_xy": "projector_xy",
    "lit": "lit",
}


@contextmanager
def creating(path: Path, content: str) -> Iterator[h5py.File]:
    """A new file, which takes its place only once it is whole."""
    with replacing(path) as partial, new_file(partial) as file:
        packages = ("procam", "torch", "mitsuba", "drjit", "numpy")
        file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            content=content,
            versions=json.dumps({package: version(package) for package in packages}),
        )
        yield file


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """One of our files. Whatever is missing or malformed inside the block is a ``ProcamError``."""
    if not path.is_file():
        raise ProcamError(f"{path}: no such file; name a saved rig or a dataset's setups/NAME.h5")
    if not h5py.is_hdf5(path):
        raise ProcamError(f"{path}: not an HDF5 file; name a saved rig or a setups/NAME.h5")
    try:
        with h5py.File(path, "r") as file:
            check_format(file.attrs, path)
            yield file
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise ProcamError(f"{path}: is damaged ({cause}); copy or make it again") from error


def check_format(fields: Mapping[str, Any], path: Path) -> None:
    """Refuse what another program, or a later version of this one, wrote."""
    stored = fields.get("format_version")
    if str(fields.get("format")) != FORMAT or not isinstance(stored, int | np.integer):
        raise ProcamError(f"{path}: was not written by procam; name one of its files")
    if stored > FORMAT_VERSION:
        raise ProcamError(
            f"{path}: has format version {stored}, and this procam reads up to {FORMAT_VERSION}; "
            "upgrade procam"
        )


def write_arrays(group: h5py.Group, arrays: Mapping[str, NDArray[Any]]) -> None:
    for name, array in arrays.items():
        # A flipped bit in a sparse index would otherwise be read as an address.
        checked = np.ndim(array) > 0 and np.size(array) > 0
        group.create_dataset(name, data=array, fletcher32=checked)


def read_arrays(group: h5py.Group) -> dict[str, NDArray[Any]]:
    """Every array under ``group``, by its path from there."""
    names: list[str] = []
    group.visit(names.append)
    return {name: read_array(group[name]) for name in names if hasattr(group[name], "shape")}


def read_array(stored: h5py.Dataset) -> NDArray[Any]:
    if stored.nbytes > MAX_COMPRESSION * stored.file.id.get_filesize():
        raise ValueError(f"{stored.name} claims more data than the file can hold")
    return np.asarray(stored[()])


def write_setup(file: h5py.File, setup: Setup) -> None:
    origin = "twin" if isinstance(setup, TwinSetup) else "synthetic"
    file.attrs.update(origin=origin, setup=setup.model_dump_json())


def read_setup(file: h5py.File) -> Setup:
    """The setup, whose textures and meshes need not exist any more."""
    if "setup" not in file.attrs:
        raise ProcamError(f"{file.filename}: holds no setup; name a file from the setups folder")
    kind = TwinSetup if file.attrs.get("origin") == "twin" else Setup
    return kind.model_validate_json(file.attrs["setup"])


def write_geometry(file: h5py.File, geometry: Geometry) -> None:
    arrays = {name: getattr(geometry, field) for name, field in _GEOMETRY.items()}
    # h5py stores bool as an enumeration, which MATLAB reads as text.
    write_arrays(file.require_group("truth"), arrays | {"lit": geometry.lit.astype(np.uint8)})


def read_geometry(file: h5py.File) -> Geometry:
    arrays = {field: read_array(file["truth"][name]) for name, field in _GEOMETRY.items()}
    return Geometry(**arrays | {"lit": arrays["lit"].astype(bool)})
