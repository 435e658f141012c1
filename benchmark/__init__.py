"""Tasks, protocols, suites and results."""
