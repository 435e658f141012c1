"""Where a run folder keeps its pictures. No index exists, so any number of processes may write."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

FORMAT_VERSION = 1
PICTURES = "pictures"
FULL_ERROR = 0.5
"""An error map's gray level is the square root of the RMS error over this."""

Kind = Literal["frame", "error", "surface", "projected", "patterns"]


class Key(NamedTuple):
    """A ``frame`` without a method is what its protocol's methods should have made."""

    kind: Kind
    setup: str = ""
    protocol: str = ""
    method: str = ""

    @property
    def file_name(self) -> str:
        # The words are for people. The hash keeps apart names that differ in case or in symbols.
        parts = (self.setup, self.protocol, self.method, self.kind)
        words = ".".join(slug(part) for part in parts if part)
        return f"{words}.{digest(*self)}.webp"


@dataclass(frozen=True)
class PictureFiles:
    run_folder: Path

    def path(self, key: Key) -> Path:
        return self.run_folder / PICTURES / f"v{FORMAT_VERSION}" / key.file_name

    def find(self, key: Key) -> Path | None:
        return next((p for p in (self.path(key), self._panel(key)) if p and p.is_file()), None)

    def remove(self, method: str, setup: str, protocol: str) -> None:
        """Those that one row of a method may have."""
        keys = (Key(kind, setup, protocol, method) for kind in get_args(Kind))
        for key in Key("patterns", method=method), *keys:
            while path := self.find(key):
                path.unlink()

    def _panel(self, key: Key) -> Path | None:
        """Where procam 0.2 kept this picture, if it made one."""
        parts: tuple[str, ...]
        if key.kind == "frame":
            name = "compensation" if key.method else "target"
            parts = key.setup, name if key.protocol == "closed-loop" else key.protocol, key.method
        elif key.kind in ("surface", "patterns"):
            parts = key.setup, key.kind, key.method
        else:
            return None
        name = hashlib.sha256(repr(parts if key.method else parts[:2]).encode()).hexdigest()
        return self.run_folder / "panels" / f"{name[:16]}.png"


def slug(text: str) -> str:
    """A short piece of a file name or address, safe on any system."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-") or "x"


def digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]
