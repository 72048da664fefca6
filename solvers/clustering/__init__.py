"""Subspace clustering. Samples are rows; column i of a coefficient matrix rebuilds sample i from the others."""
