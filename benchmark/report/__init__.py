"""Results from any number of runs, as tables, figures and a leaderboard site.

In: run folders (`sources`). `merging` sorts their rows into boards, `ranking` ranks each, and
`summary` holds it all. Out: every format, from `build.write_report`.
"""
