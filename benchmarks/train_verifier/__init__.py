"""Rebuilds the verifier of `auto`: run `python -m benchmarks.train_verifier`."""
