"""What users run besides the benchmark: pre-training, and methods on their own rigs and images."""
