"""The residual of two overlapping scans: on their raw points where both have detail, and else on their fine voxels."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

import numpy as np

from alignlab.core.poses import Pose
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.detail import BATCH
from alignlab.solvers.registration.auto.raw_pair import NOISE_INFORMATION, RawPair
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.correspondences import find_correspondences, nearest_rows, point_to_plane
from alignlab.solvers.registration.geometry.gauss_newton import Motions, NormalEquations
from alignlab.solvers.registration.geometry.surface_matches import PARALLEL, SurfaceMatches
from alignlab.solvers.registration.geometry.surfels import Surfels
from alignlab.solvers.registration.geometry.visibility import facing
from alignlab.solvers.registration.multiway.components import Component

# Exact data would otherwise have an infinite weight.
_MAX_SCALE_OVER_ERROR = 10


class Overlap(Protocol):
    """Poses put a source scan onto a target. `spacing` is that of the coarser one's level."""

    spacing: float
    noise_information: float  # as much as errors in the normals alone give to any motion

    def matches(self, pose: Pose, scale: float) -> SurfaceMatches:
        """Those that a robust kernel of this scale heeds."""

    def facing(self, pose: Pose) -> SurfaceMatches:
        """Those between parallel surfaces, up to a spacing apart."""

    def kernel_scale(self, pose: Pose) -> float:
        """One that follows the residuals, at a pose that is nearly right."""

    def equations(self, pose: Pose, least_scale: float) -> NormalEquations:
        """In units of the pair's own error, so that pairs can be summed. `least_scale` is in spacings."""


class RawOverlap:
    def __init__(self, source: Scan, target: Scan, samples: int) -> None:
        self._pair, self._samples, self.noise_information = RawPair(source, target), samples, NOISE_INFORMATION
        self.spacing = max(source.coarse.surfels.spacing, target.coarse.surfels.spacing)

    def matches(self, pose: Pose, scale: float) -> SurfaceMatches:
        return self._pair.matches(pose, scale, self._samples)

    def facing(self, pose: Pose) -> SurfaceMatches:
        return self._pair.facing(pose, self.spacing, self._samples)

    def kernel_scale(self, pose: Pose) -> float:
        return self._pair.fitted_matches(pose, 0, max(self._samples // 4, BATCH))[1]

    def equations(self, pose: Pose, least_scale: float) -> NormalEquations:
        return _weighed(
            *self._pair.fitted_matches(pose, least_scale * self.spacing, self._samples), self._pair.min_points
        )


def information_of(overlap: Overlap, pose: Pose) -> tuple[NormalEquations, NormalEquations]:
    """What the pair knows of its pose; and the same with as much again as errors in the normals could have given."""
    matches = overlap.matches(pose, scale := overlap.kernel_scale(pose))
    equations = _weighed(matches, scale, 6)
    raised = equations.copy()
    if equations.any():
        to_steps = np.linalg.inv(Motions.rigid(matches.points, overlap.spacing).basis[:6])
        raised[:6, :6] += overlap.noise_information * np.trace(equations[3:6, 3:6]) * to_steps.T @ to_steps
    return equations, raised


def _weighed(matches: SurfaceMatches, scale: float, min_points: int) -> NormalEquations:
    """In units of the matches' own error, so that the matrix is their information."""
    if len(matches.rows) < min_points:
        return np.zeros((7, 8))
    return matches.equations(scale) / max(matches.variance(scale), (scale / _MAX_SCALE_OVER_ERROR) ** 2)


class VoxelOverlap:
    """One way only. `side` is as for `point_to_plane`."""

    def __init__(self, sample: Surfels, surface: Surfels, spacing: float, side: int, source: Scan) -> None:
        self._sample, self._surface, self.spacing, self._side = sample, surface, spacing, side
        self._settings, self.noise_information = source.settings, source.settings.degenerate_information

    def matches(self, pose: Pose, scale: float = 0) -> SurfaceMatches:
        found = find_correspondences(self._sample, self._surface, pose[None], samples=len(self._sample.points))
        rows = np.flatnonzero(found.within(self.spacing) & (self._side * found.cosines >= 0))
        points, normals, residuals = self._sample.points[rows], self._sample.normals[rows], found.residuals[0, rows]
        return SurfaceMatches(rows, points, normals, residuals.astype(float), np.abs(found.cosines[0, rows]) > PARALLEL)

    def facing(self, pose: Pose) -> SurfaceMatches:
        return (matches := self.matches(pose)).where(matches.is_parallel)

    def kernel_scale(self, pose: Pose) -> float:
        found = find_correspondences(self._sample, self._surface, pose[None], samples=len(self._sample.points) // 2)
        is_near = found.within(self._settings.max_match_distance * self.spacing) & (self._side * found.cosines >= 0)
        median = float(np.median(np.abs(found.residuals[is_near]))) if is_near.any() else np.inf
        return float(np.clip(self._settings.kernel_medians * median, 1e-6 * self.spacing, self.spacing / 2))

    def equations(self, pose: Pose, least_scale: float) -> NormalEquations:
        scale, count = max(self.kernel_scale(pose), least_scale * self.spacing), len(self._sample.points)
        (summed,) = point_to_plane(self._sample, self._surface, pose[None], scale, samples=count, side=self._side)
        # Real scans are warped, so the errors of one pair do not average out over a larger overlap.
        return summed / (np.trace(summed[3:6, 3:6]) + 0.03 * count) / scale**2


class Overlaps:
    """Makes those of a component's pairs. Fine voxels are prepared only for the scans that need them."""

    def __init__(self, scans: Sequence[Scan], samples: int) -> None:
        self._scans, self._samples, self._surfels = scans, samples, cache(self._fine_surfels)

    def prepare(self, numbers: Sequence[int]) -> None:
        list(threaded_map(self._surfels, numbers))

    def on_voxels(self, component: Component, source: int, target: int) -> VoxelOverlap:
        first, second = self._scans[source].coarse, self._scans[target].coarse
        # Two faces of a wall are close, but must not be drawn together.
        side = component.sides[source] * component.sides[target] * (first.is_single_view and second.is_single_view)
        spacing = max(first.surfels.spacing, second.surfels.spacing)
        return VoxelOverlap(self._surfels(source)[1], self._surfels(target)[0], spacing, side, self._scans[source])

    def _fine_surfels(self, number: int) -> tuple[Surfels, Surfels]:
        """In the input's units; and a sample in favour of distinctive points, as a large plane holds only its warp."""
        scan = self._scans[number]
        # The grid only starts the walk to a nearest point, so a coarse one loses nothing.
        surfels = scan.surfels_of(scan.fine, np.random.default_rng(scan.seed), max_cells=200_000)
        surfels = facing(surfels, scan.view.viewpoint).scaled(scan.radius)
        weights = scan.coarse.distinctiveness[nearest_rows(scan.coarse.surfels, surfels.points)]
        keys = np.random.default_rng(scan.seed).exponential(size=len(weights)) / weights
        return surfels, surfels.sample(np.argsort(keys)[: self._samples])
