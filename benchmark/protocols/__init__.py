"""The rules of each task: what a method may see, and how its answers are scored.

In: one recording or rig, and a method. Out: scores, and what they cost.
Nothing here knows of plans or folders, so the pytest plugin and the jobs score in the same way.
"""
