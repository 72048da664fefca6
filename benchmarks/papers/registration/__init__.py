"""The registration paper's tables and figures."""
