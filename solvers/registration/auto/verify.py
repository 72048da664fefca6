"""Verification: how well the two surfaces agree under a pose.

Sample points of each cloud are matched to the other. A point is an inlier if it lies on the other surface, and a
conflict if it projects onto that surface but lies off it. A point beyond the other cloud's boundary is neither, so a
small overlap is not penalised. Both memberships are soft weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose
from alignlab.solvers.registration.auto.preprocess import Pair
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.geometry.correspondences import Correspondences, find_correspondences, nearest_rows
from alignlab.solvers.registration.geometry.surface import Surface

Weights = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Fit:
    """One pose's weights, over the sample points of both clouds. Their sums are fractions of the smaller cloud's area.

    Attributes:
        inlier_weights: How well each point lies on the other surface.
        aligned_inlier_weights: The same, times the squared cosine between the two normals.
        conflict_weights: How clearly each point lies off the other surface.
        overlaps: The fraction of the moving cloud, and of the fixed cloud, that lies on the other.
    """

    pose: Pose
    inlier_weights: Weights
    aligned_inlier_weights: Weights
    conflict_weights: Weights
    overlaps: tuple[float, float]

    @cached_property
    def conflict_ratio(self) -> float:
        """Among the points that project onto the other surface, the fraction that lie off it."""
        conflicts = self.conflict_weights.sum()
        total = conflicts + self.inlier_weights.sum()
        return float(conflicts / total) if total else 1.0


class _CloudWeights(NamedTuple):
    """One cloud's part of several `Fit`s, each of shape (poses, samples)."""

    overlapping: NDArray[np.bool]
    inliers: Weights
    aligned_inliers: Weights
    conflicts: Weights


class Verifier:
    """Scores working poses of one pair. Each point's tolerance follows the roughness of the surfaces around it."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair

    def fits(self, poses: Poses) -> list[Fit]:
        clouds = self._weigh_both(poses, SETTINGS.verification_samples, exact=True)
        moving, fixed = (cloud.overlapping.mean(axis=1).tolist() for cloud in clouds)
        both = _CloudWeights(*map(np.hstack, zip(*clouds, strict=True)))
        return [
            Fit(pose, both.inliers[row], both.aligned_inliers[row], both.conflicts[row], (moving[row], fixed[row]))
            for row, pose in enumerate(poses)
        ]

    def point_scores(self, fit: Fit, full_overlap: bool) -> Weights:
        """Each sample point's inlier weight less its conflict weight. Their sum is the pose's score.

        Args:
            full_overlap: Whether the clouds are known to cover each other, so that all points count alike. Otherwise
                a wrong pose could win by laying floor on floor, so inliers are weighted by their distinctiveness.
        """
        inliers = fit.inlier_weights if full_overlap else fit.aligned_inlier_weights * self._joint_distinctiveness
        return inliers - fit.conflict_weights

    def screening_scores(self, poses: Poses) -> NDArray[np.float32]:
        """An estimate of each pose's score from few points, cheap enough for hundreds of poses."""
        samples = SETTINGS.screening_samples
        clouds = self._weigh_both(poses, samples, exact=False)
        moving, fixed = (
            cloud.aligned_inliers @ distinctiveness[:samples] - cloud.conflicts.sum(axis=1)
            for cloud, distinctiveness in zip(clouds, self._distinctiveness, strict=True)
        )
        return moving + fixed

    @cached_property
    def _distinctiveness(self) -> list[Weights]:
        return [_distinctiveness(surface) for surface in (self.pair.moving, self.pair.fixed)]

    @cached_property
    def _joint_distinctiveness(self) -> Weights:
        return np.concatenate(self._distinctiveness)

    def _weigh_both(self, poses: Poses, samples: int, exact: bool) -> list[_CloudWeights]:
        moving, fixed = self.pair.moving, self.pair.fixed
        return [
            self._weigh(own, other, find_correspondences(own, other, motions, samples=samples, exact=exact))
            for own, other, motions in ((moving, fixed, poses), (fixed, moving, invert_pose(poses)))
        ]

    def _weigh(self, own: Surface, other: Surface, correspondences: Correspondences) -> _CloudWeights:
        rows, residuals, tangential, cosines = correspondences
        samples = rows.shape[1]
        own_variances = own.roughness[:samples] ** 2 / 2 + (SETTINGS.min_tolerance * self.pair.spacing) ** 2
        variances = own_variances.astype(np.float32) + (other.roughness**2 / 2).astype(np.float32)[rows]
        # A point projects onto the other surface if it is within the extent of its match's tangent plane.
        extents = tangential / (SETTINGS.plane_extent * other.spacings).astype(np.float32)[rows]
        projects = np.exp(-np.square(np.square(extents))) * (rows >= 0)
        # Noise has long tails, so conflicts use a Gaussian of twice the deviation. Inliers use its fourth power, which
        # is the Gaussian of the deviation itself.
        near = np.exp(np.square(residuals) / (-8 * variances))
        areas = projects * np.float32(_area(own) / (2 * samples * _area(self.pair.moving)))
        inliers = areas * np.square(np.square(near))
        return _CloudWeights(projects * near > 0.5, inliers, inliers * np.square(cosines), areas * (1 - near))


def log_likelihood(pair: Pair, pose: Pose) -> float:
    """The log-likelihood of each cloud under a mixture of flat Gaussians, one on each of the other's points.

    It costs more than the score, but separates poses whose scores tie. It suits only full overlaps.
    """
    directions = (pair.moving, pair.fixed, pose), (pair.fixed, pair.moving, invert_pose(pose))
    densities = [
        _mixture_densities(other, apply_pose(motion, own.points[: SETTINGS.likelihood_samples]), pair.spacing)
        for own, other, motion in directions
    ]
    return float(np.log(np.concatenate(densities) + SETTINGS.outlier_density).sum())


def _mixture_densities(surface: Surface, queries: Points, spacing: float) -> NDArray[np.float64]:
    nearest = nearest_rows(surface, queries)
    rows = surface.neighbours[nearest]
    offsets = (surface.points[rows] - queries[:, None]) / spacing
    normal_squares = np.einsum("ijk,ijk->ij", offsets, surface.normals[rows]) ** 2
    tangential_squares = np.einsum("ijk,ijk->ij", offsets, offsets) - normal_squares
    variances = ((surface.roughness / spacing) ** 2 / 2 + SETTINGS.likelihood_normal_deviation**2)[rows]
    mahalanobis = normal_squares / variances + tangential_squares / SETTINGS.likelihood_tangential_deviation**2
    return (np.exp(-mahalanobis / 2) / np.sqrt(variances)).sum(axis=1) * (nearest >= 0)


def _area(surface: Surface) -> float:
    return len(surface.points) * surface.spacing**2


def _distinctiveness(surface: Surface) -> Weights:
    """A weight for each sample point, 1 on average: high where few of its cloud are parallel or coplanar to it."""
    points = surface.points[: SETTINGS.verification_samples].astype(np.float32)
    normals = surface.normals[: SETTINGS.verification_samples].astype(np.float32)
    compared = SETTINGS.distinctiveness_samples
    parallel = np.exp((np.square(normals @ normals[:compared].T) - 1) / SETTINGS.parallel_tolerance)
    residuals = normals @ points[:compared].T - np.vecdot(normals, points)[:, None]
    coplanar = parallel / (1 + np.square(np.square(residuals / (SETTINGS.coplanar_tolerance * surface.spacing))))
    parallel_frequency, coplanar_frequency = (
        alike.mean(axis=1) + SETTINGS.min_frequency for alike in (parallel, coplanar)
    )
    rarity = parallel_frequency**-SETTINGS.parallel_exponent / coplanar_frequency
    return rarity / rarity.mean()
