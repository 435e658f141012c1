"""Scoring methods on datasets, and comparing the scores.

    suites -> planning -> running -> results -> report
                             |
                         protocols

`session.run_benchmark` leads from a suite or dataset to a folder of results. `table` prints rows
as text, and `report.build.write_report` makes a leaderboard of any number of such folders.
"""
