"""The registration paper's tables and figures, made from run folders; see `python -m benchmarks.papers.registration --help`."""
