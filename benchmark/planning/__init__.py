"""What to run, settled before any of it starts, so that every refusal comes first.

In: a suite or dataset (`sources`) and the user's choices (`request`).
Out: for each dataset a `plan.Plan`: its setups, and its methods with their budgets.
"""
