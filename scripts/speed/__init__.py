"""The speed benchmark: ``sections`` say what is measured, and ``peers`` what it is set against."""
