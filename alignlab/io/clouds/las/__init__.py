"""LAS and LAZ, through laspy and lazrs. Between them, a point keeps every byte but its place and directions."""

from alignlab.io.clouds.las.reader import read, read_crs
from alignlab.io.clouds.las.writer import write

__all__ = ["read", "read_crs", "write"]
