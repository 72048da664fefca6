"""All that a file of points holds, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, apply_pose, make_pose, nearest_rotation
from alignlab.io.clouds.crs import CoordinateSystem
from alignlab.io.clouds.directions import moved_fields
from alignlab.io.clouds.faces import Faces, sample_by_area
from alignlab.io.clouds.fields import RGB, SCAN_INDEX, Fields, stacked
from alignlab.io.clouds.ragged import Ragged


@dataclass(frozen=True, eq=False)
class Cloud:
    """A point cloud or a mesh.

    Attributes:
        points: Every row of the file, in its order, shape (n, 3); some may not be finite.
        fields: The other values of each point, shape (n,) each, named as in `alignlab.io.clouds.fields`.
        faces: The polygons of a mesh; None for a cloud.
        native: What only the file's own format can hold, kept for that format's writer.
        motion: How the points have moved since they were read, which that writer applies to `native`.
        crs: The coordinate system of the points, where a file states one.
        scanner_poses: For each scan, the rigid pose from the scanner's frame to that of `points`, or None where the
            file does not give it. With several scans, the field `scan_index` says which of them a point is from.
    """

    points: Points
    fields: Fields = field(default_factory=dict)
    faces: Faces | None = None
    native: object = None
    motion: Pose = field(default_factory=lambda: np.eye(4))
    crs: CoordinateSystem | None = None
    scanner_poses: tuple[Pose | None, ...] = (None,)

    def __post_init__(self) -> None:
        if self.faces is not None:
            corners = self.faces.corners.values
            if ((corners < 0) | (corners >= len(self.points))).any():
                raise InputError(f"a face names a vertex that is not among the {len(self.points):,} in the file")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.points, dtype=dtype, copy=copy)

    @property
    def finite(self) -> NDArray[np.bool_]:
        x, y, z = np.isfinite(self.points).T
        return x & y & z

    @property
    def no_returns(self) -> NDArray[np.intp]:
        """The rows at (0, 0, 0), which scanners write for a beam that hit nothing.

        A mesh has none, and a single point there is an ordinary point, such as the corner of a grid.
        """
        rows = np.flatnonzero(self.points[:, 0] == 0)
        rows = rows[~self.points[rows].any(axis=1)]
        return rows if self.faces is None and len(rows) > 1 else rows[:0]

    @property
    def measured(self) -> NDArray[np.bool_]:
        """Which rows are finite, and are not no-returns."""
        measured = self.finite
        measured[self.no_returns] = False
        return measured

    @property
    def viewpoint(self) -> NDArray[np.float64] | None:
        """Where the scanner stood, shape (3,), if the cloud is one scan and its file says so."""
        pose, *others = self.scanner_poses
        return None if pose is None or others else pose[:3, 3]

    def finite_points(self) -> Points:
        return self._rows(self.finite)

    def surface_points(self, count: int, seed: int = 0) -> Points:
        """For a mesh, `count` points sampled by area; for a cloud, all its measured points."""
        if self.faces is None:
            return self._rows(self.measured)
        return sample_by_area(self.points, self.faces, count, seed)

    def appearance(self) -> Fields:
        """The `colour` (n, 3) and the `intensity` (n, 1) of a cloud's measured points, as far as it has them."""
        stacks = {"colour": stacked(self.fields, RGB), "intensity": stacked(self.fields, ("intensity",))}
        found = {name: values for name, values in stacks.items() if values is not None and self.faces is None}
        rows = slice(None) if not found or (measured := self.measured).all() else measured
        return {name: values[rows] for name, values in found.items()}

    def _rows(self, chosen: NDArray[np.bool_]) -> Points:
        return self.points if chosen.all() else self.points[chosen]

    def select(self, rows: NDArray[Any]) -> "Cloud":
        """Some of the points with their fields, by a mask or by row numbers, as a cloud without faces."""
        fields = {name: values[rows] for name, values in self.fields.items()}
        return Cloud(self.points[rows], fields, crs=self.crs, scanner_poses=self.scanner_poses)

    def scans(self) -> list["Cloud"]:
        """Each scan with its scanner's pose, still in the frame of the whole."""
        if len(self.scanner_poses) == 1:
            return [self]
        index = self.fields[SCAN_INDEX]
        rows = np.split(
            np.argsort(index, kind="stable"), np.bincount(index, minlength=len(self.scanner_poses)).cumsum()
        )
        return [replace(self.select(rows[i]), scanner_poses=(pose,)) for i, pose in enumerate(self.scanner_poses)]

    def moved(self, transform: Pose, crs: CoordinateSystem | None = None) -> "Cloud":
        """The cloud after a pose, which may include scales, in a frame whose coordinate system is `crs`.

        Whatever has a direction moves too, and no-returns stay where they are.
        """
        with np.errstate(invalid="ignore"):
            points = apply_pose(transform, self.points)
        points[self.no_returns] = 0
        faces = self.faces and replace(self.faces, fields=moved_fields(self.faces.fields, transform))
        if faces and np.linalg.det(transform[:3, :3]) < 0:  # A mirror would turn the surface inside out.
            faces = replace(faces, corners=faces.corners.reversed())
        rotation = nearest_rotation(transform[:3, :3])
        poses = tuple(
            None if pose is None else make_pose(rotation @ pose[:3, :3], apply_pose(transform, pose[:3, 3]))
            for pose in self.scanner_poses
        )
        return Cloud(
            points, moved_fields(self.fields, transform), faces, self.native, transform @ self.motion, crs, poses
        )


def joined(parts: Sequence[Cloud]) -> Cloud:
    """The points, fields and polygons of several clouds in one frame. A field that a part lacks is 0 there."""
    if not parts:
        return Cloud(np.empty((0, 3)))
    types = {name: values.dtype for part in parts for name, values in part.fields.items()}
    fields = {
        name: np.concatenate([part.fields.get(name, np.zeros(len(part.points), dtype)) for part in parts])
        for name, dtype in types.items()
    }
    starts = np.cumsum([0, *(len(part.points) for part in parts)])
    polygons = [(part.faces.corners, start) for part, start in zip(parts, starts, strict=False) if part.faces]
    faces = None
    if polygons:
        sizes = np.concatenate([corners.sizes for corners, _ in polygons])
        faces = Faces(Ragged(sizes, np.concatenate([corners.values + start for corners, start in polygons])))
    return Cloud(np.concatenate([part.points for part in parts]), fields, faces)


def from_scans(scans: Sequence[tuple[Cloud, Pose | None]]) -> Cloud:
    """One cloud from scans in their scanners' frames. No-returns have no place in it, and are left out."""
    placed = []
    for number, (scan, pose) in enumerate(scans):
        scan = scan.select(scan.measured)
        if len(scans) > 1:
            scan.fields[SCAN_INDEX] = np.full(len(scan.points), number, np.min_scalar_type(len(scans)))
        placed.append(scan if pose is None else scan.moved(pose))
    return replace(joined(placed), scanner_poses=tuple(pose for _, pose in scans) or (None,))
