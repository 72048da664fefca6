"""Two scans at full resolution: each one's raw points, matched to the other's facets."""

import numpy as np

from alignlab.core.poses import Pose, Poses, apply_pose, invert_pose
from alignlab.solvers.registration.auto.detail import Detail
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.facets import match_facets
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations
from alignlab.solvers.registration.geometry.surface_matches import PARALLEL, SurfaceMatches, joined

# A point is matched this many kernel scales from a facet, beyond which its weight is under a hundredth.
_REACH = 3
# Two scans of one surface differ by up to this many times their noise.
_MAX_ERROR = 10
# Errors in the facets' normals alone resist any motion by up to this fraction of the weight.
NOISE_INFORMATION = 2e-4


class RawPair:
    """Poses put the moving scan's principal axes onto the fixed one's. Lengths are in `unit`s of the input.

    Attributes:
        noise: The larger of the two scans'.
    """

    def __init__(self, moving: Scan, fixed: Scan, unit: float = 1.0) -> None:
        assert moving.detail
        assert fixed.detail
        self._sides = (moving.detail, moving.radius / unit), (fixed.detail, fixed.radius / unit)
        self._kernel_medians, self.min_points = moving.settings.kernel_medians, moving.settings.min_points
        self.noise = max(detail.facets.noise * size for detail, size in self._sides)

    def count(self, samples: int | None = None) -> int:
        """How many of the points lie on their own scan's facets."""
        return sum(int((detail.own_facets[:samples] >= 0).sum()) for detail, _ in self._sides)

    def matches(self, pose: Pose, scale: float, samples: int | None = None, margin: float = 1) -> SurfaceMatches:
        """Both ways, from the first `samples` points of each. Facets are widened by `margin` scales of the kernel."""
        moving, fixed = self._sides
        forward, inverse = _onto(*moving, *fixed, pose, scale, samples, margin), invert_pose(pose)
        back = _onto(*fixed, *moving, inverse, scale, samples, margin)
        # Moving a facet towards a point is moving the point the other way.
        back = back._replace(
            rows=back.rows + len(moving[0].points),
            points=apply_pose(inverse, back.points),
            normals=-back.normals @ pose[:3, :3],
        )
        return joined([forward, back])

    def facing(self, pose: Pose, limit: float, samples: int | None = None) -> SurfaceMatches:
        """The points that lie squarely over a firm, parallel facet, within `limit` of it."""
        matches = self.matches(pose, limit / _REACH, samples, margin=0)
        return matches.where(matches.is_parallel)

    def fitted_matches(
        self, pose: Pose, least_scale: float, samples: int | None = None
    ) -> tuple[SurfaceMatches, float]:
        """With a kernel scale that follows the residuals, which a real scanner's errors make larger than its noise."""
        matches = self.matches(pose, max(least_scale, _MAX_ERROR * self.noise), samples)
        median = float(np.median(np.abs(matches.residuals))) if len(matches.rows) else 0.0
        return matches, max(least_scale, self._kernel_medians * max(median, self.noise / 2))

    def equations(self, poses: Poses, least_scale: float, samples: int) -> NormalEquations:
        """A `Residual`."""
        return np.array([SurfaceMatches.equations(*self.fitted_matches(pose, least_scale, samples)) for pose in poses])

    def violations(self, pose: Pose, samples: int | None = None) -> int:
        """How many points lie where the other station saw through, though it would have hit their facets."""
        moving, fixed = self._sides
        return _seen_through(*moving, *fixed, pose, samples) + _seen_through(
            *fixed, *moving, invert_pose(pose), samples
        )


def _seen_through(own: Detail, size: float, other: Detail, other_size: float, pose: Pose, samples: int | None) -> int:
    if other.panorama is None:
        return 0
    rows = np.flatnonzero(own.own_facets[:samples] >= 0)
    points = apply_pose(pose, size * own.points[rows].astype(float)) / other_size
    is_free = other.panorama.is_free(points)
    facets, rays = own.own_facets[rows[is_free]], points[is_free] - other.panorama.viewpoint
    # A leaf, a wire or a plate seen edge-on can slip between two rays.
    widths = np.sqrt(12) * size / other_size * own.facets.spreads[facets, 1]
    angles = widths * np.abs(np.vecdot(own.facets.axes[facets, 0] @ pose[:3, :3].T, rays)) / np.vecdot(rays, rays)
    return int((angles > other.panorama.cell_angle).sum())


def _onto(
    own: Detail,
    size: float,
    other: Detail,
    other_size: float,
    pose: Pose,
    scale: float,
    samples: int | None,
    margin: float,
) -> SurfaceMatches:
    local = np.diag([1 / other_size] * 3 + [1]) @ pose @ np.diag([size] * 3 + [1])
    facets, heights = match_facets(other.facets, own.points[:samples], local, margin * scale / other_size)
    rows = np.flatnonzero((facets >= 0) & (np.abs(heights) < _REACH * scale / other_size))
    points, normals = own.points[rows].astype(float), other.facets.axes[facets[rows], 0] @ pose[:3, :3]
    own_facets = own.own_facets[rows]
    is_parallel = np.abs(np.einsum("ij,ij->i", own.facets.axes[own_facets, 0], normals)) > PARALLEL
    # A point of a wall is not drawn to the floor beside it; nor to the wall's other face, which its scanner cannot see.
    is_kept = is_parallel | (own_facets < 0)
    if not margin:
        is_kept &= other.facets.is_firm[facets[rows]]
    if own.viewpoint is not None and other.viewpoint is not None:
        is_kept &= np.einsum("ij,ij->i", own.viewpoint - points, normals) > 0
    found = SurfaceMatches(rows, size * points, normals, other_size * heights[rows], is_parallel & (own_facets >= 0))
    return found.where(is_kept)
