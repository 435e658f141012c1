"""What a run leaves for others to read: its rows, its pictures, and notes on its methods.

In: rows from a run, or the files of any version. Out: `Row`s, and which of them compare
(`contests`, `against`). Nothing here imports torch or a method.
"""

from procam.benchmark.results.file import RESULTS, read_results, write_results
from procam.benchmark.results.row import Row

__all__ = ["RESULTS", "Row", "read_results", "write_results"]
