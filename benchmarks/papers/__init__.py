"""One module a paper, which regenerates its tables and figures at a chosen budget."""
