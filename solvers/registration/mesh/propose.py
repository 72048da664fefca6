"""Poses to try: from voting, from principal axes, and near a pose that is already good."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose, make_pose
from alignlab.solvers.registration.auto.ppf import ppf_poses
from alignlab.solvers.registration.geometry.axes import CUBE_ROTATIONS, Axes, axis_alignments
from alignlab.solvers.registration.geometry.downsample import voxel_downsample_to
from alignlab.solvers.registration.geometry.robust_fit import cauchy_weights
from alignlab.solvers.registration.geometry.surface import make_surface
from alignlab.solvers.registration.mesh.scan import Scan
from alignlab.solvers.registration.mesh.settings import SETTINGS

# The surface keeps this many times more points than the scan for voting, since it has more sides.
_SURFACE_POINTS = 4
_SWEEP_LENGTH = 2.0  # radii, either way
_PARALLEL = 0.9


def voted_poses(scan: Scan, samples: Points, axes: Axes, rng: np.random.Generator) -> Iterator[Poses]:
    """Point-pair-feature voting between the scan and samples of the surface, with more points in each pass."""
    local = apply_pose(invert_pose(axes.frame), samples) / scan.radius
    moving, voxel = voxel_downsample_to(scan.points / scan.radius, SETTINGS.voting_points, 0.02)
    fixed, _ = voxel_downsample_to(local, _SURFACE_POINTS * SETTINGS.voting_points, voxel)
    if min(len(moving), len(fixed)) < SETTINGS.neighbours:
        return
    surface_of = partial(make_surface, neighbour_count=SETTINGS.neighbours, isolation_limit=SETTINGS.isolation_limit)
    moving_surface, fixed_surface = surface_of(moving, rng), surface_of(fixed, rng)
    for points, reference_points in SETTINGS.voting_passes:
        poses = ppf_poses(moving_surface, fixed_surface, points, reference_points)
        poses[:, :3, 3] *= scan.radius
        yield axes.frame @ poses


def turned_over(scan: Scan, pose: Pose, axes: Axes) -> Poses:
    """The pose after quarter and half turns: about the surface's principal axes, and about the scan's main faces."""
    normals = scan.linearise(pose, scan.smooth[: SETTINGS.wall_points])[1].normals
    cosines = np.abs(normals @ normals.T)
    first = (cosines > _PARALLEL).sum(axis=1).argmax()
    across = normals[cosines[first] < 0.5]
    second = (
        across[(np.abs(across @ across.T) > _PARALLEL).sum(axis=1).argmax()] if len(across) else scan.axes.frame[:3, 2]
    )
    directions = np.linalg.qr(np.column_stack([normals[first], second]), mode="complete").Q
    faces = Axes(make_pose(directions * np.linalg.det(directions), np.zeros(3)), scan.axes.variances)
    turns = CUBE_ROTATIONS[1:]
    return np.concatenate([axis_alignments(axes, axes, turns) @ pose, pose @ axis_alignments(faces, faces, turns)])


def swept(scan: Scan, pose: Pose, points: Points) -> Poses:
    """The best places for `points` along each motion that the smooth faces leave open, such as a flange's spin."""
    jacobian, (heights, _, is_opposite) = scan.linearise(pose, scan.smooth[: SETTINGS.ranking_points])
    weights = cauchy_weights(heights, SETTINGS.ranking_scale * scan.radius + 2 * scan.noise) * is_opposite
    stiffnesses, directions = np.linalg.eigh((jacobian.T * weights) @ jacobian)
    found = [np.empty((0, 4, 4))]
    for step in slides_and_spins(directions[:, stiffnesses < SETTINGS.sweep_stiffness * weights.sum()]):
        angle = np.linalg.norm((scan.motions.basis @ step)[:3])
        length = np.pi / angle if is_spin(step) else _SWEEP_LENGTH * scan.radius
        poses = pose @ scan.motions.poses(np.outer(np.linspace(-length, length, SETTINGS.sweep_steps, False), step))
        costs = scan.costs(poses, points[: SETTINGS.sweep_points], SETTINGS.coarse_icp.kernel_scales[-1])
        minima = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
        found.append(poses[minima[np.argsort(costs[minima])][: SETTINGS.sweep_minima]])
    return np.concatenate(found)


def slides_and_spins(steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """From orthonormal columns (6, k), rows (k, 6) with the same span in which slides are kept apart from spins."""
    return (steps @ np.linalg.eigh(steps[:3].T @ steps[:3]).eigenvectors).T


def is_spin(step: NDArray[np.float64]) -> bool:
    """Whether rotation makes up a fair part of a unit step."""
    return bool(np.linalg.norm(step[:3]) > 0.15)
