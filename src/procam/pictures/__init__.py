"""Pictures of setups and datasets, for people to look at."""
