"""Options that several commands have."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class ConventionName(StrEnum):
    standard = "standard"
    paper = "paper"


def option(metavar: str, text: str, default: str | bool = True, **limits: Any) -> Any:
    """``default`` is what the help says of the default, where its value would not tell."""
    return typer.Option(metavar=metavar, help=text, show_default=default, **limits)


ResumableOut = Annotated[Path, option("DIR", "A new or empty folder, or that of a run to resume.")]
Device = Annotated[str | None, option("NAME", "cpu, cuda or cuda:N.", "cuda if there is one")]
ScoredSetups = Annotated[
    list[str] | None, option("NAME", "Repeat for each setup to score. By default all.")
]
BenchSteps = Annotated[
    int | None,
    option(
        "N",
        "Training steps. By default the suite's; without one the paper's, "
        "cut to a few minutes' worth on a CPU.",
        min=1,
    ),
]
BenchSeed = Annotated[
    list[int] | None,
    option("N", "For training and for new captures' noise. Repeat it for several.", "0", min=0),
]
BenchSeeds = Annotated[int | None, option("N", "Run the seeds 0 to N-1.", min=1)]
Timeout = Annotated[
    float | None,
    option("SECONDS", "Fail a method that takes longer on one setup, or to fit a separator."),
]
Convention = Annotated[ConventionName, typer.Option(help="How the metrics are computed.")]
