"""One module for each kind of measurement: its cases, and their tables."""
