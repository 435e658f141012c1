"""Options that several commands have."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, default: str | bool = True, **limits: Any) -> Any:
    """``default`` is what the help says of the default, where its value would not tell."""
    return typer.Option(metavar=metavar, help=text, show_default=default, **limits)


ResumableOut = Annotated[Path, option("DIR", "A new or empty folder, or that of a run to resume.")]
Device = Annotated[str | None, option("NAME", "cpu, cuda or cuda:N.", "cuda if there is one")]
