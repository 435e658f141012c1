"""The modules that lie beside a user's file. Two methods may each have a utils.py of their own."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

_SET_ASIDE: dict[Path, dict[str, ModuleType]] = {}
"""By each folder that has been entered: its modules whose names another folder has taken."""


def enter(folder: Path) -> None:
    """Make imports look in ``folder`` first, as they would for a script there."""
    if folder in _SET_ASIDE and sys.path[:1] == [str(folder)]:
        return
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    own = _SET_ASIDE.pop(folder, {})
    names = {path.name.removesuffix(".py") for path in folder.iterdir()} - {"procam"}
    for name in [name for name in sys.modules if name.partition(".")[0] in names]:
        for other, aside in _SET_ASIDE.items():
            if name in sys.modules and _comes_from(sys.modules[name], other):
                aside[name] = sys.modules.pop(name)
    sys.modules.update(own)
    _SET_ASIDE[folder] = {}


def _comes_from(module: ModuleType, folder: Path) -> bool:
    top = folder / module.__name__.partition(".")[0]
    if file := getattr(module, "__file__", None):
        return Path(file) == top.with_suffix(".py") or Path(file).is_relative_to(top)
    # A folder without __init__.py has no file, and looks its path up anew.
    return top.is_dir() and hasattr(module, "__path__")


def imported_files(file: Path) -> list[Path]:
    """``file``, and the modules and packages beside it that it imports, directly or not."""
    found, waiting = {file}, [file]
    while waiting:
        for name in _imports(waiting.pop()):
            home = file.parent / name
            files = {home.with_suffix(".py"), *home.rglob("*.py")} - found
            waiting += (path for path in files if path.is_file())
            found.update(waiting)
    return sorted(found)


def _imports(file: Path) -> Iterator[str]:
    """Top-level names, also of the imports inside functions."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names = [node.module]
            yield from {name.partition(".")[0] for name in names} - {"procam"}
