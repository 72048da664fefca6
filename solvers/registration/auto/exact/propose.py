"""Poses near a good one that a machined part's regular faces make likely. All are working poses."""

from itertools import chain

import numpy as np

from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose, make_pose
from alignlab.solvers.registration.auto.exact.verifier import ExactVerifier
from alignlab.solvers.registration.geometry.axes import CUBE_ROTATIONS, Axes, axis_alignments
from alignlab.solvers.registration.geometry.gauss_newton import normal_equations, split_slides_from_spins
from alignlab.solvers.registration.geometry.robust_fit import cauchy_weights
from alignlab.solvers.registration.geometry.surface_matches import PARALLEL


def quarter_rotations(verifier: ExactVerifier, pose: Pose) -> Poses:
    """The pose rotated by multiples of 90 degrees: about the surface's bounding box, and the scan's main faces."""
    problem, rotations = verifier.problem, CUBE_ROTATIONS[1:]
    normals = problem.project(pose, verifier.smooth[: problem.settings.screening_samples]).normals
    cosines = np.abs(normals @ normals.T)
    first, second = (cosines > PARALLEL).sum(axis=1).argmax(), problem.moving_axes.frame[:3, 2]
    if len(across := normals[cosines[first] < 0.5]):
        second = across[(np.abs(across @ across.T) > PARALLEL).sum(axis=1).argmax()]
    directions = np.linalg.qr(np.column_stack([normals[first], second]), mode="complete").Q
    faces = Axes(make_pose(directions * np.linalg.det(directions), verifier.points.mean(axis=0)), np.ones(3))
    # A nearly symmetric part keeps its outline, though its ribs and bosses move the centroid.
    fixed, frame = problem.scans[1], problem.fixed_axes.frame
    along = apply_pose(invert_pose(frame), fixed.subsample * (fixed.radius / problem.unit))
    box = Axes(frame @ make_pose(np.eye(3), (along.min(axis=0) + along.max(axis=0)) / 2), np.ones(3))
    about_box = axis_alignments(box, box, rotations) @ pose
    return np.concatenate([about_box, pose @ axis_alignments(faces, faces, rotations)])


def sweeps(verifier: ExactVerifier, pose: Pose, points: Points) -> Poses:
    """The best places for `points` along each motion that the smooth faces leave open, such as a flange's spin."""
    problem, settings, motions = verifier.problem, verifier.problem.settings, verifier.problem.motions
    smooth, found = verifier.smooth[: settings.exact_ranking_points], [np.empty((0, 4, 4))]
    residuals, normals, is_opposite = problem.project(pose, smooth)
    weights = cauchy_weights(residuals, settings.exact_ranking_scale + 2 * verifier.noise) * is_opposite
    eigenvalues, steps = motions.eigenmotions(normal_equations(smooth, normals, residuals, weights))
    if not len(steps := steps[eigenvalues < settings.weak_information]) or not settings.runs("sweeps"):
        return found[0]
    # The weakest motion is also swept alone: among the others, its axis would be moved to the scan's centre.
    groups = [steps[:1], steps] if len(steps) > 1 else [steps]
    for step, is_spin in chain(*(zip(*split_slides_from_spins(group), strict=True) for group in groups)):
        # A whole turn, or two radii either way.
        length = np.pi / np.linalg.norm(motions.basis[:3] @ step) if is_spin else 2.0
        poses = pose @ motions.poses(np.outer(np.linspace(-length, length, settings.sweep_steps, False), step))
        schedule = settings.exact_icp
        costs = verifier.costs(poses, points[: schedule.samples], schedule.kernel_scales[0])
        minima = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
        found.append(poses[minima[np.argsort(costs[minima])][: settings.exact_finalists]])
    return np.concatenate(found)
