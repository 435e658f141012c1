"""Testing a model without hardware or a renderer. The pytest plugin's fixtures come from here."""

from procam.testing.case import Case
from procam.testing.checks import Checks
from procam.testing.comparison import Comparison, compare

__all__ = ["Case", "Checks", "Comparison", "compare"]
