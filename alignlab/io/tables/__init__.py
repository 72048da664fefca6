"""Tables as people and programs save them. What each column is for is decided by those who read one."""

from alignlab.io.tables.delimited import parse_table
from alignlab.io.tables.table import Table

__all__ = ["Table", "parse_table"]
