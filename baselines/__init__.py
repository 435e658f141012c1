"""The methods that the benchmark scores."""
