"""Merged results as tables, figures and a leaderboard site. `build.write_report` makes them all."""
