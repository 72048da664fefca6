"""Point clouds and meshes in and out."""

from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.formats import (
    CLOUD_SUFFIXES,
    READABLE_SUFFIXES,
    check_writable,
    read_cloud,
    read_crs,
    read_points,
    write_cloud,
)

__all__ = [
    "CLOUD_SUFFIXES",
    "READABLE_SUFFIXES",
    "Cloud",
    "check_writable",
    "read_cloud",
    "read_crs",
    "read_points",
    "write_cloud",
]
