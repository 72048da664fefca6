"""The measurements behind the tables in the docs. Each module that defines `BENCHMARK` runs with `python -m`."""
