"""Fields that hold a direction or a place, and so must move with their points."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Pose, apply_pose
from alignlab.io.clouds.fields import AXES, NORMAL, stacked
from alignlab.io.clouds.splats import are_splats, moved_splats


def _triples(*patterns: str) -> list[tuple[str, ...]]:
    return [tuple(pattern.format(axis) for axis in AXES) for pattern in patterns]


CAMERA_PLACE, *CAMERA_AXES = _triples("view_p{}", "x_axis{}", "y_axis{}", "z_axis{}")
# PCL's viewpoint of each point, and the place of PLY's camera.
_PLACES = [*_triples("vp_{}"), CAMERA_PLACE]
# The beam of a LAS waveform, in units a picosecond, and velocities.
_VECTORS = _triples("{}_t", "v{}")
_UNIT_VECTORS = [*_triples("principal_curvature_{}"), *CAMERA_AXES]


def moved_fields(fields: Mapping[str, Any], transform: Pose) -> dict[str, Any]:
    """The fields after an affine transform. Those that have no direction are shared, not copied."""
    linear = transform[:3, :3]
    rules: list[tuple[list[tuple[str, ...]], Callable[[NDArray[Any]], NDArray[Any]]]] = [
        ([NORMAL], lambda values: turned_normals(values, transform)),
        (_UNIT_VECTORS, lambda values: _keeping_length(values, linear)),
        (_VECTORS, lambda values: values @ linear.T),
        (_PLACES, lambda values: apply_pose(transform, values)),
    ]
    moved = dict(fields)
    with np.errstate(invalid="ignore", over="ignore"):
        for triples, move in rules:
            for names in triples:
                if (values := stacked(fields, names)) is not None:
                    # A place on a map needs double precision.
                    dtype = np.float64 if names in _PLACES else np.result_type(values, np.float32)
                    moved |= zip(names, move(values).astype(dtype, copy=False).T, strict=True)
        return moved | moved_splats(fields, linear) if are_splats(fields) else moved


def turned_normals(normals: NDArray[Any], transform: Pose) -> NDArray[np.float64]:
    """Still perpendicular to the surface, also where the transform stretches one axis, and as long as before."""
    return _keeping_length(normals, np.linalg.inv(transform[:3, :3]).T)


def _keeping_length(vectors: NDArray[Any], linear: NDArray[Any]) -> NDArray[np.float64]:
    vectors = vectors.astype(np.float64, copy=False)
    with np.errstate(invalid="ignore", over="ignore"):
        mapped = vectors @ linear.T
        before, after = np.einsum("ij,ij->i", vectors, vectors), np.einsum("ij,ij->i", mapped, mapped)
        return mapped * np.sqrt(before / np.where(after > 0, after, 1))[:, None]
