"""Keeping memory between batches. glibc hands large blocks back to the kernel when they are
freed, and faulting their pages in again takes a third of a large frame's time. See mallopt(3).
"""

import ctypes
import os
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_KEEPING = {_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1}
_USUAL = {_M_MMAP_MAX: 65536, _M_MMAP_THRESHOLD: 32 * 2**20, _M_TRIM_THRESHOLD: 64 * 2**20}
"""Where glibc's own tuning ends, once large blocks have been freed."""

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_lock, _users = threading.Lock(), 0


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep what a batch frees for the next, until the last such block of the process ends."""
    began_s = time.monotonic()
    _count_users(+1)
    try:
        yield
    finally:
        _count_users(-1)
        # Holes inside the heap go back too, unless this is one of many short calls.
        if _libc and not _users and time.monotonic() - began_s > 1:
            _libc.malloc_trim(0)


def share_one_heap() -> None:
    """For new threads and child processes, since a thread's own heap holds no block over 64 MB."""
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    if _libc and os.environ["MALLOC_ARENA_MAX"] == "1":
        _libc.mallopt(_M_ARENA_MAX, 1)


def _count_users(change: int) -> None:
    global _users
    with _lock:
        _users += change
        if _libc:
            for parameter, value in (_KEEPING if _users else _USUAL).items():
                _libc.mallopt(parameter, value)
