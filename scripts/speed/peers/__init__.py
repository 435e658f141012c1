"""What the product is timed against. Everything doubtful is settled in the peer's favour."""
