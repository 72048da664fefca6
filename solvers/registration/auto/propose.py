"""Proposals that come from the clouds' principal axes, or from a pose already found. All are working poses."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Pose, Poses, apply_pose, invert_pose
from alignlab.solvers.registration.auto.preprocess import Pair
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.shared_points import coincidence
from alignlab.solvers.registration.geometry.axes import AXIS_FLIPS, CUBE_ROTATIONS, Axes, axis_alignments, fit_axes
from alignlab.solvers.registration.geometry.correspondences import nearest_rows, normal_equations
from alignlab.solvers.registration.geometry.se3 import from_twists, motion_metric


def axis_poses(pair: Pair, *, permute_axes: bool = False, mirrored: bool = False) -> Poses:
    """Centroid onto centroid and axes onto axes: the four choices of sign, or all 24 with the axes permuted."""
    rotations = CUBE_ROTATIONS if permute_axes else AXIS_FLIPS
    return axis_alignments(pair.moving_axes, pair.fixed_axes, -rotations if mirrored else rotations)


def variances_agree(pair: Pair, tolerance: float = SETTINGS.same_variance) -> bool:
    """Whether the clouds' principal variances agree: by default, as closely as those of two copies of one cloud."""
    floor = pair.spacing**2
    ratios = (pair.moving_axes.variances + floor) / (pair.fixed_axes.variances + floor)
    return bool(np.abs(ratios - 1).max() <= tolerance)


def symmetry_axes(pair: Pair) -> list[int]:
    """The principal axes about which the moving cloud's covariance is nearly symmetric, so that it fixes no angle."""
    others = (np.delete(pair.moving_axes.variances, axis) for axis in range(3))
    return [axis for axis, (low, high) in enumerate(others) if high <= SETTINGS.equal_variance_ratio * low]


def rotations_about(pair: Pair, pose: Pose, axes: list[int], angles: NDArray[np.float64]) -> Poses:
    """The pose rotated by each angle about each of these principal axes of the moving cloud."""
    frame = pair.moving_axes.frame
    twists = (np.eye(6)[axes, None] * angles[:, None]).reshape(-1, 6)
    return pose @ frame @ from_twists(twists) @ invert_pose(frame)


def scan_angle(pair: Pair, pose: Pose, axis: int, max_angle: float) -> Pose:
    """The pose rotated about a principal axis by the angle, up to `max_angle` radians, at which most points coincide.

    On a surface of revolution only shared points can fix that angle, and ICP has no gradient towards it.
    """
    angles = np.arange(-max_angle, max_angle, SETTINGS.angle_scan_step * pair.spacing)
    poses = rotations_about(pair, pose, [axis], angles)
    return poses[coincidence(pair.moving, pair.fixed, poses, SETTINGS.angle_scan_samples).sum(axis=1).argmax()]


def overlap_axes(pair: Pair, pose: Pose) -> Axes:
    """The principal axes of the part of the moving cloud that the pose lays on the fixed one, before the move."""
    moved = apply_pose(pose, pair.moving.points)
    overlaps = np.linalg.norm(pair.fixed.points[nearest_rows(pair.fixed, moved)] - moved, axis=1) < pair.spacing
    return fit_axes(pair.moving.points[overlaps] if overlaps.sum() > 3 else pair.moving.points)


def flips(pair: Pair, pose: Pose) -> Poses:
    """The pose rotated by 180 degrees about each principal axis of the overlapping region."""
    axes = overlap_axes(pair, pose)
    return pose @ axis_alignments(axes, axes, AXIS_FLIPS[1:])


def slides(pair: Pair, pose: Pose, distance: float) -> Poses:
    """The pose moved by `distance` radii, both ways along each of the motions that the overlap constrains least."""
    samples, kernel_scale = SETTINGS.slide_samples, SETTINGS.slide_kernel_scale * pair.spacing
    hessian = normal_equations(pair.moving, pair.fixed, pose[None], samples=samples, kernel_scale=kernel_scale)[
        0, :, :6
    ]
    # Whitening makes rotations and translations comparable.
    metric = motion_metric(apply_pose(pose, pair.moving.points[:samples]))
    whiten = np.linalg.inv(np.linalg.cholesky(metric + pair.spacing**2 * np.eye(6)))
    weakest = np.linalg.eigh(whiten @ hessian @ whiten.T).eigenvectors.T[: SETTINGS.slide_directions] @ whiten
    return from_twists(distance * np.concatenate([weakest, -weakest])) @ pose
