"""The verdict. Stages give causes as values, and only this file words a reason or makes a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from alignlab.core.number_text import figure_text
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose
from alignlab.core.registration import FreeDirection, Registration
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.axes import CUBE_ROTATIONS
from alignlab.solvers.registration.geometry.gauss_newton import Array, split_slides_from_spins
from alignlab.solvers.registration.geometry.normals import fit_planes
from alignlab.solvers.registration.geometry.surface_matches import surface_gap

_GAP_POINTS = 1_000


class Failure(Enum):
    """Why no pose is an answer."""

    NO_POSE = "the method found no pose"
    NO_CONTACT = "the clouds do not touch"
    TOO_SPARSE = "the larger cloud is too sparse to hold the smaller"
    UNRELATED = "no pose fits better than unrelated clouds often do; the clouds may not overlap"
    CONFLICT = "the surfaces do not fit: where they meet, {figure:.0%} of the points lie off the other cloud"
    OFF_SURFACE = "at best {figure:.0%} of the scan lies on the surface"
    LOOSE_FIT = "the best pose leaves the scan {length} from the surface, far more than its noise"
    BEATEN = "a quite different pose fits clearly better; method auto looks for it"
    NOT_CONVERGED = "a pose nearby fits clearly better; refining may reach it"
    MIRROR = "the source is a mirror image of the target, and no rotation undoes that; is one axis flipped?"
    SCALE = "the clouds {differ}: they fit with --scale {figure:.6g}"


class Doubt(Enum):
    """Why a pose that fits is not certain."""

    FREE_MOTION = "the overlap leaves the pose free to {motions}"
    COMPETITORS = "{others} about as well: the overlap is symmetric or repeats, or is too small to decide"
    WEAK_EVIDENCE = "this pose fits best, but on too little evidence to be sure"
    WEAK_GUESS = "the clouds fit about where they started, but on too little evidence to be sure"
    RUNS_ON = "only {figure:.0%} of the scan lies near the surface, and the rest runs on from it"
    SCALE = Failure.SCALE.value


@dataclass(frozen=True, eq=False)
class Assessment:
    """What is known of an input pose; see `Registration`. It is `sure` unless it has a cause, which `figure` sizes."""

    pose: Pose
    cause: Failure | Doubt | None = None
    figure: float = np.nan
    confidence: float = 0.0
    alternatives: tuple[Pose, ...] = ()
    free_directions: tuple[FreeDirection, ...] = ()
    residual: float = np.nan
    changed: float = np.nan

    @property
    def has_failed(self) -> bool:
        return isinstance(self.cause, Failure)

    def failed(self, cause: Failure, figure: float = np.nan) -> "Assessment":
        return replace(self, cause=cause, figure=figure, confidence=0.0, alternatives=(), free_directions=())


def weigh(
    problem: Problem,
    pose: Pose,
    confidence: float,
    *,
    competitors: Sequence[Pose],
    is_tied: bool,
    free_steps: Array,
    resolution: float,
) -> Assessment:
    """The one rule for a working pose that fits, whichever verifier measured it.

    Args:
        competitors: The working poses that fit about as well, best first.
        is_tied: Whether one of them cannot be told from the pose at all.
        free_steps: The steps (k, 6) of `problem.motions` that the data do not resist.
        resolution: The distance within which two poses are one answer.
    """
    if not len(free_steps) and not is_tied and confidence >= problem.settings.sure_confidence:
        return Assessment(problem.to_input(pose), confidence=confidence)
    if len(free_steps):
        competitors = _one_of_each_family(problem, competitors, free_steps, resolution)
    return Assessment(
        problem.to_input(pose),
        Doubt.FREE_MOTION if len(free_steps) else Doubt.COMPETITORS if competitors else Doubt.WEAK_EVIDENCE,
        confidence=confidence,
        alternatives=tuple(map(problem.to_input, competitors[: len(CUBE_ROTATIONS) - 1])),
        free_directions=_free_directions(problem, pose, free_steps),
    )


def make_result(problem: Problem, assessment: Assessment, max_distance: float) -> Registration:
    """The user's result. The overlap is the part of the source that lies within `max_distance` of the target."""
    if problem.settings.level:
        assessment = replace(assessment, pose=problem.to_input(problem.to_working(assessment.pose)))
    samples = apply_pose(assessment.pose, problem.source.to_input(problem.source.subsample))
    distances = problem.target.tree.query(samples, distance_upper_bound=max_distance)[0]
    near, residual = samples[np.isfinite(distances)], assessment.residual
    return Registration(
        assessment.pose,
        "failed" if assessment.has_failed else "ambiguous" if assessment.cause else "sure",
        overlap=len(near) / len(samples),
        residual=_gap(problem.target, near) if np.isnan(residual) else residual,
        alternatives=assessment.alternatives,
        reason=_reason(assessment),
        confidence=assessment.confidence,
        free_directions=assessment.free_directions,
        changed=assessment.changed,
    )


def _gap(target: Scan, points: Points) -> float:
    """Of points in the target's input coordinates, from planes through its raw points."""
    count, points = min(target.settings.normal_neighbours, target.tree.n), points[:: 1 + len(points) // _GAP_POINTS]
    distances, rows = target.tree.query(points, range(1, count + 1))
    normals, _ = fit_planes(target.points, rows)
    offsets = points - target.points[rows[:, 0]]
    residuals = np.vecdot(offsets, normals)
    # A point beyond the cloud's boundary lies far to the side of its nearest, compared with that one's neighbours.
    widths = np.linalg.norm(target.points[rows[:, -1]] - target.points[rows[:, 0]], axis=1)
    is_over = distances[:, 0] ** 2 - residuals**2 <= widths**2
    return surface_gap(residuals[is_over], normals[is_over])


def _reason(assessment: Assessment) -> str:
    figure, count = assessment.figure, len(assessment.alternatives)
    return (assessment.cause.value if assessment.cause else "").format(
        figure=figure,
        length=figure_text(figure),
        differ="differ in scale" if 0.5 < figure < 2 else "seem to be in different units",
        motions=" and to ".join(sorted({direction.kind for direction in assessment.free_directions})),
        others="another pose fits" if count == 1 else f"{count} other poses fit",
    )


def _one_of_each_family(problem: Problem, poses: Sequence[Pose], free_steps: Array, resolution: float) -> list[Pose]:
    """Without the poses to which the free motions alone lead from a better one."""
    kept = list(poses[:1])
    for pose in poses[1:]:
        steps = problem.motions.steps(invert_pose(np.array(kept)) @ pose)
        rest = np.linalg.norm(steps - steps @ free_steps.T @ free_steps, axis=1)
        # The free steps are estimates, so a long way along them also leads a little across.
        if (rest > np.maximum(2 * resolution, 0.05 * np.linalg.norm(steps, axis=1))).all():
            kept.append(pose)
    return kept


def _free_directions(problem: Problem, pose: Pose, free_steps: Array) -> tuple[FreeDirection, ...]:
    frame = problem.target.frame if problem.swapped else problem.to_input(pose) @ problem.source.frame
    found = []
    for step, is_spin in zip(*split_slides_from_spins(free_steps), strict=True):
        rotation, translation = np.split(problem.motions.basis[:6] @ step, 2)
        axis = frame[:3, :3] @ (rotation if is_spin else translation)
        axis *= np.sign(axis[np.abs(axis).argmax()]) / np.linalg.norm(axis)
        point = np.cross(rotation, translation) / (rotation @ rotation) if is_spin else np.zeros(3)
        place = apply_pose(frame, problem.unit * point)
        found.append(FreeDirection("spin" if is_spin else "slide", tuple(axis.tolist()), tuple(place.tolist())))
    return tuple(found)
