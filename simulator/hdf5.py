"""Writing HDF5 on a disk that may fill up."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

BULK_BYTES = 2**16
"""Larger than any write that HDF5 puts off until an object is closed."""
_FILTERS = {"shuffle": True, "compression": "gzip", "compression_opts": 1, "fletcher32": True}


class _Sink(io.FileIO):
    """Keeps its first failure and drops all later writes.

    A write that fails while HDF5 closes something crashes the process at exit. Only bulk data
    may fail at once, which ends a long job early.
    """

    failure: OSError | None = None
    closing = False

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        size = rest.nbytes
        with self._unfailing():
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        if self.failure and size > BULK_BYTES and not self.closing:
            raise self.failure
        return size

    def truncate(self, size: int | None = None) -> int:
        with self._unfailing():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _unfailing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


@contextmanager
def new_file(path: Path) -> Iterator[h5py.File]:
    """An open file, whose failed writes end in one plain ``OSError``."""
    with _Sink(path, "x+") as sink:
        # Without a chunk cache, a frame is written when it is given, and not on closing.
        file = h5py.File(sink, "w", rdcc_nbytes=0)
        try:
            yield file
        finally:
            sink.closing = True
            file.close()
            if sink.failure:
                raise sink.failure


def compress(source: Path, target: Path) -> None:
    """Copy a file with its arrays shuffled and deflated, which every HDF5 reader can undo."""
    with h5py.File(source, "r") as plain, new_file(target) as packed:
        _copy(plain, packed)


def _copy(plain: h5py.Group, packed: h5py.Group) -> None:
    packed.attrs.update(plain.attrs)
    for name in plain:
        if isinstance(link := plain.get(name, getlink=True), h5py.ExternalLink):
            packed[name] = link
        elif isinstance(held := plain[name], h5py.Group):
            _copy(held, packed.create_group(name))
        else:
            filters = _FILTERS if held.ndim and held.size else {}
            packed.create_dataset(name, data=held[()], **filters).attrs.update(held.attrs)
