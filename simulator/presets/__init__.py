"""Ready-made setups."""
