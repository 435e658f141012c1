"""Errors in a user's code, told by the user's own file and line."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from procam.errors import ProcamError

_HERE = Path(__file__).resolve()
_LIBRARIES = [
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
    # In a clone, these four lie side by side.
    *(_HERE.parents[2] / name for name in ("baselines", "benchmark", "datasets", "simulator")),
    _HERE.parents[2] / "src" / "procam",
]


@contextmanager
def blaming(doing: str, home: Path | None = None) -> Iterator[None]:
    """Turn whatever the block raises into a ``ProcamError``, which keeps it as its cause.

    ``home`` is a file or folder that is the user's even if it lies among the libraries.
    """
    try:
        yield
    # A script's own argparse or sys.exit would otherwise end the whole benchmark.
    except (Exception, SystemExit) as error:
        raise ProcamError(" ".join(_told(error, doing, home).split())) from error


def _told(error: BaseException, doing: str, home: Path | None) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {doing}: SyntaxError: {error.msg}"
    what = str(error) if isinstance(error, ProcamError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        what = "the code exits; put a script's own work under `if __name__ == '__main__':`"
    what = what.removesuffix(": ")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if _is_users(frame.filename, home)
    ]
    if not frames:
        return f"{doing}: {what}"
    return f"{frames[-1].filename}:{frames[-1].lineno}: {doing}: {what}"


def _is_users(filename: str, home: Path | None) -> bool:
    path = Path(filename).resolve()
    if not path.is_file():
        return False
    return bool(home and path.is_relative_to(home)) or not any(map(path.is_relative_to, _LIBRARIES))
