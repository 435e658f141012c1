"""What a section of the benchmark is."""

from collections.abc import Callable
from typing import NamedTuple

from speed.measuring import Figures
from speed.options import Options

Cases = dict[str, Callable[[], Figures]]
Found = dict[str, Figures]
"""By the case's name. It may hold only some of the cases."""


class Section(NamedTuple):
    title: str
    cases: Callable[[Options], Cases]
    """Each is measured, and stored, as a whole. Listing them costs nothing."""
    report: Callable[[Options, Found], str]
    """As Markdown."""
