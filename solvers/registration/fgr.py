"""Fast global registration (Zhou, Park and Koltun 2016)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, apply_pose, make_pose, rms_radius
from alignlab.solvers.registration.geometry.downsample import subsample, voxel_downsample
from alignlab.solvers.registration.geometry.fpfh import fpfh
from alignlab.solvers.registration.geometry.normals import outward_normals

_MAX_RAW_POINTS = 400_000
_MAX_DESCRIBED_POINTS = 5_000
_TRIPLES_TRIED_PER_MATCH = 100
_STEPS_PER_SCALE = 4


@dataclass(frozen=True)
class Fgr:
    """Fast global registration (Zhou, Park and Koltun 2016), which needs no initial guess.

    FPFH features are matched once, and the matches (p, q) that pass the reciprocity and tuple tests are kept. The pose
    (R, t) then minimises the Geman-McClure cost

        sum mu r^2 / (mu + r^2),    r = |R p + t - q|

    by graduated non-convexity: mu starts at the squared diameter, and is halved every four iterations.

    Lengths are in RMS radii of the larger cloud.

    Attributes:
        voxel: The voxel size to which both clouds are downsampled.
        normal_neighbours: How many points give a normal.
        feature_radius: The neighbourhood that a feature describes.
        tuple_ratio: Three matches are compatible when the ratios of their sides lie between this and its inverse.
        tuples: How many compatible triples to keep, at most.
        max_distance: The distance of a true match; mu stops shrinking at its square.
        iterations: Gauss-Newton steps.
    """

    voxel: float = 0.06
    normal_neighbours: int = 30
    feature_radius: float = 0.65
    tuple_ratio: float = 0.9
    tuples: int = 1000
    max_distance: float = 0.05
    iterations: int = 64

    def __post_init__(self) -> None:
        for name in ("normal_neighbours", "tuples", "iterations"):
            whole(f"model.{name}", getattr(self, name))
        for name in ("voxel", "feature_radius", "tuple_ratio", "max_distance"):
            if not isinstance(value := getattr(self, name), int | float) or not 0.001 <= value <= 1:
                raise InputError(f"model.{name} must be from 0.001 to 1, not {value!r}")

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose:
        """The pose (4, 4) that puts `source` (n, 3) onto `target` (m, 3). `seed` fixes every random choice."""
        rng = np.random.default_rng(seed)
        source, target = subsample(source, _MAX_RAW_POINTS, rng), subsample(target, _MAX_RAW_POINTS, rng)
        source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
        unit = max(rms_radius(source), rms_radius(target))
        source, source_features = self._describe((source - source_centre) / unit, rng)
        target, target_features = self._describe((target - target_centre) / unit, rng)

        source_rows, target_rows = reciprocal_matches(source_features, target_features)
        sources, targets = source[source_rows], target[target_rows]
        kept = compatible_triples(sources, targets, self.tuple_ratio, rng)[: self.tuples].ravel()
        if len(kept):
            sources, targets = sources[kept], targets[kept]
        diameter = max(np.linalg.norm(np.ptp(cloud, axis=0)) for cloud in (source, target))
        pose = graduated_fit(sources, targets, float(diameter), self.max_distance, self.iterations)
        return make_pose(pose[:3, :3], target_centre + unit * pose[:3, 3] - pose[:3, :3] @ source_centre)

    def _describe(self, cloud: Points, rng: np.random.Generator) -> tuple[Points, NDArray[np.float64]]:
        tree = KDTree(subsample(voxel_downsample(cloud, self.voxel), _MAX_DESCRIBED_POINTS, rng))
        return tree.data, fpfh(tree, outward_normals(tree, self.normal_neighbours), self.feature_radius)


def reciprocal_matches(
    first: NDArray[np.float64], second: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows of the features that are each other's nearest."""
    distances = first @ (-2 * second.T)
    distances += np.vecdot(first, first)[:, None]
    distances += np.vecdot(second, second)
    forward, backward = distances.argmin(axis=1), distances.argmin(axis=0)
    rows = np.flatnonzero(backward[forward] == np.arange(len(first)))
    return rows, forward[rows]


def compatible_triples(sources: Points, targets: Points, ratio: float, rng: np.random.Generator) -> NDArray[np.int64]:
    """The tuple test: random triples of matches, shape (k, 3), whose triangles are nearly congruent in both clouds."""
    triples = rng.integers(len(sources), size=(_TRIPLES_TRIED_PER_MATCH * len(sources), 3))
    for corner in range(3):
        ends, starts = triples[:, corner], triples[:, corner - 1]
        before, after = (np.linalg.norm(points[ends] - points[starts], axis=1) for points in (sources, targets))
        triples = triples[(ratio * before < after) & (ratio * after < before)]
    return triples


def graduated_fit(sources: Points, targets: Points, max_scale: float, min_scale: float, iterations: int) -> Pose:
    """Iteratively reweighted Gauss-Newton, while the kernel scale sqrt(mu) shrinks from `max_scale` to `min_scale`."""
    pose, mu = np.eye(4), max_scale**2
    for step in range(1, iterations + 1):
        moved = apply_pose(pose, sources)
        residuals = targets - moved
        weights = (mu / (mu + np.vecdot(residuals, residuals))) ** 2
        # About the weighted centroid the normal equations decouple into translation and rotation.
        centre, translation = weights @ moved / weights.sum(), weights @ residuals / weights.sum()
        centred = moved - centre
        scatter = (weights * centred.T) @ centred
        rotvec = np.linalg.lstsq(np.trace(scatter) * np.eye(3) - scatter, weights @ np.cross(centred, residuals))[0]
        rotation = Rotation.from_rotvec(rotvec).as_matrix()
        pose = make_pose(rotation, centre + translation - rotation @ centre) @ pose
        if step % _STEPS_PER_SCALE == 0:
            mu = max(mu / 2, min_scale**2)
    return pose
