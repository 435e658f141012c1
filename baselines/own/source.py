"""Finding a user's class, in this process or in a worker."""

import difflib
import hashlib
import importlib
import importlib.util
import inspect
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from procam.baselines.own.blame import blaming
from procam.baselines.own.neighbours import enter, imported_files
from procam.errors import ProcamError
from procam.files import sha256


@dataclass(frozen=True)
class Source:
    """Where a class is, and what it is called with. It pickles without the class."""

    module: str | Path
    """A module's name, or the absolute path of a file."""
    attribute: str
    options: tuple[tuple[str, Any], ...] = ()
    folder: Path | None = None
    """Where imports look first."""
    code: bytes = field(default=b"", repr=False)
    """A file's text when the run began, so that an edit meanwhile does not change the method."""

    def enter(self) -> None:
        """Call before any of the user's code runs, which may import at any time."""
        if self.folder:
            enter(self.folder)

    def load(self) -> type:
        with blaming(f"importing {self.module}"):
            module = self._import()
        found: Any = module
        for name in self.attribute.split("."):
            found = getattr(found, name, None)
        if inspect.isclass(found):
            return found
        classes = [
            name
            for name, value in vars(module).items()
            if inspect.isclass(value) and hasattr(value, "fit")
        ]
        fix = "write one with `fit`; docs/own-methods.md shows how"
        if close := difflib.get_close_matches(self.attribute, classes, 1) or classes:
            fix = f"try {' or '.join(f'{self.module}:{name}' for name in close)}"
        fault = f"has no class {self.attribute}" if self.attribute else "needs a class's name"
        raise ProcamError(f"{self.module}: {fault}; {fix}")

    def home(self) -> Path | None:
        """The top-level package that holds the class, or else its file."""
        if isinstance(self.module, Path):
            return self.module
        top = sys.modules[self._import().__name__.partition(".")[0]]
        found = next(iter(getattr(top, "__path__", ())), None) or getattr(top, "__file__", None)
        return Path(found).resolve() if found else None

    def fingerprint(self) -> str:
        """A hash of the code, the options, and the files that the options name."""
        paths = [
            *self._code_files(),
            *(Path(value) for _, value in self.options if _is_file(value)),
        ]
        parts = [self.attribute, self.options, *map(sha256, paths)]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _code_files(self) -> list[Path]:
        if (home := self.home()) is None:
            return []
        if home.is_dir():
            return sorted(home.rglob("*.py"))
        if home.parent == Path(sysconfig.get_path("purelib")).resolve():
            return [home]
        return imported_files(home)

    def _import(self) -> ModuleType:
        self.enter()
        if isinstance(self.module, Path):
            return _import_file(self.module, self.code)
        return importlib.import_module(self.module)


def _import_file(path: Path, code: bytes) -> ModuleType:
    """Under a name of its own: two users' model.py, or two versions of one, must not meet."""
    name = f"procam_method_{hashlib.sha256(bytes(path) + code).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        # Dataclasses and pickle look a class's module up by name.
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(compile(code, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _is_file(value: Any) -> bool:
    with suppress(OSError, ValueError):
        return isinstance(value, str) and Path(value).is_file()
    return False
