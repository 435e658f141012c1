"""File locks, which the system drops when their process is killed, so that none is ever stale."""

import errno
import fcntl
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def take(file: IO[bytes], *, shared: bool = False, wait: bool = False) -> bool:
    """Whether the open file is now locked. It stays so until it is closed or taken again."""
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        message = "this file system has no locks; run one command at a time on a folder, unsharded"
        warnings.warn(message, stacklevel=1)
    return True


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Hold the lock of this name, if it is free or ``wait``. Its file goes with it."""
    while True:
        with path.open("a+b") as file:
            if not take(file, wait=wait):
                yield False
                return
            if _still_named(file, path):
                try:
                    yield True
                finally:
                    path.unlink(missing_ok=True)
                return


def _still_named(file: IO[bytes], path: Path) -> bool:
    """The holder before may have deleted the file that was waited on."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
