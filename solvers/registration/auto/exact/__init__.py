"""Registration onto a surface that is known more exactly than the levels show: a mesh, or a cloud of thin walls.

    verifier.py   samples the moving scan, and scores poses by exact distances
    search.py     starts from the levels' hypotheses, and draws on propose.py and, for the right face, on walls.py
    changes.py    keeps a part that has changed from dragging the pose
    assess.py     fits the pose to the stable points, and weighs competing poses and free motions

This file runs them on the whole scan or, if that shows more than the surface, on the part of it that lies near.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose
from alignlab.solvers.registration.auto.exact.assess import Fitted, assess, fit_with_scale
from alignlab.solvers.registration.auto.exact.changes import stable_poses
from alignlab.solvers.registration.auto.exact.search import search_surface
from alignlab.solvers.registration.auto.exact.verifier import ExactVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.start import Found, Origin, Start, input_poses
from alignlab.solvers.registration.auto.verdict import Assessment, Doubt, Failure

# From whether a quick search will do, to the hypotheses between the levels.
Search = Callable[[bool], Found | None]


def with_exact_surface(problem: Problem) -> Problem | None:
    """The problem with the scan that has such a surface as the fixed one; None if there is none."""
    source, target, settings = problem.source, problem.target, problem.settings
    if source.mesh or target.mesh:
        # The surface must hold all that the scan shows, so of two meshes it is the clearly larger, or else the target.
        source_area, target_area = (scan.mesh.area if scan.mesh else 0.0 for scan in (source, target))
        fixed = source if source_area > 1.2 * target_area else target
    elif source.has_thin_walls == target.has_thin_walls:
        # A scan that shows both faces of its walls cannot lie on the wrong one.
        return None
    elif min(len(source.points), len(target.points)) < settings.change_test_points:
        return None
    else:
        fixed = source if source.has_thin_walls else target
    return problem.onto(fixed) if settings.runs("exact") else None


def onto_surface(problem: Problem, search: Search, start: Start, on_levels: Callable[[], Assessment]) -> Assessment:
    """`on_levels` gives the learned verifier's answer, which is asked for only if the surface explains too little."""
    settings, is_given = problem.settings, start.origin is not Origin.AS_STORED
    if start.origin is Origin.ESTIMATE and (found := search(True)) and found.optimum:
        start = start._replace(pose=found.hypotheses.problem.to_input(found.optimum.pose))
    whole = _register(problem, search, start.pose, is_given)
    answer = whole.assessment
    # The rest of a different part runs on from the surface, through points within reach. Clutter stands apart.
    is_explained = whole.near >= settings.full_overlap or answer.changed <= settings.min_misplaced
    # A scan in too large a unit is a speck, which fits into any corner.
    is_speck = answer.cause and not is_given and problem.size_ratio > settings.wide_size_ratio**2
    if answer.cause is not Failure.SCALE and (answer.has_failed or is_speck or not is_explained):
        answer = _in_clutter(problem, search, whole, on_levels(), start.pose if is_given else None)
    motion = problem.distance(*map(problem.to_working, (answer.pose, start.pose)))
    if start.origin is Origin.ESTIMATE and not answer.has_failed and motion > settings.same_place:
        return Assessment(start.pose, Failure.BEATEN)
    return answer


def scale_on_surface(problem: Problem, search: Search) -> float:
    """The factor for a source that is already within a few percent of the target's size."""
    verifier = ExactVerifier(problem)
    finalists = search_surface(verifier, np.empty((0, 4, 4)), _proposals(problem, search))
    poses, factors = zip(*(fit_with_scale(verifier, pose) for pose in finalists), strict=True)
    factor = factors[verifier.costs(np.array(poses)).argmin()]
    return 1 / factor if problem.swapped else factor


def _proposals(problem: Problem, search: Search) -> Iterator[Poses]:
    for found in map(search, (True, False)):
        yield np.reshape(list(map(problem.to_working, input_poses(found))), (-1, 4, 4))


def _register(problem: Problem, search: Search, start: Pose, is_given: bool, is_confirmed: bool = False) -> Fitted:
    verifier, proposals, start = ExactVerifier(problem), partial(_proposals, problem, search), problem.to_working(start)
    finalists, beaten = search_surface(verifier, start[None], proposals()), np.empty((0, 4, 4))
    # Clouds that are already aligned stay so, even where the part is symmetric.
    is_guess = is_given or problem.metric.distances(finalists, start).min() <= verifier.basin
    if len(stable := stable_poses(verifier, finalists[0], proposals)):
        # A symmetric pose was dragged in the same way as the best, so it gets the same correction.
        is_elsewhere = problem.metric.distances(finalists, finalists[0]) > problem.settings.reach
        corrected = finalists[is_elsewhere] @ np.linalg.solve(finalists[0], stable[0])
        beaten, finalists = np.concatenate([finalists[~is_elsewhere], stable[1:]]), np.array([stable[0], *corrected])
    return assess(verifier, finalists, beaten, start if is_guess else None, is_confirmed=is_confirmed)


def _in_clutter(problem: Problem, search: Search, whole: Fitted, rough: Assessment, guess: Pose | None) -> Assessment:
    """Register the points that lie near the surface under the levels' pose, or under a guess if that failed."""
    answer, crops = whole.assessment, []
    # Flat faces count for little between the levels, so even a pose that failed there is put to the exact test.
    first = guess if rough.has_failed and guess is not None else rough.pose
    # A doubtful pose may crop the wrong points, so the next likeliest places are tried too.
    for pose in (first, answer.pose, *rough.alternatives[:1]) if problem.settings.runs("clutter") else ():
        if crop := _register_near(problem, search, pose, is_confirmed=not rough.cause):
            crops.append(crop)
        if not rough.cause or (crop and not crop.assessment.cause):
            break
    if crops:
        local = max(crops, key=lambda crop: (not crop.assessment.has_failed, crop.stable))
        explains_more = answer.has_failed or local.stable >= 0.95 * whole.stable
        if not rough.cause if local.assessment.has_failed else explains_more:
            return _with_other_places(problem, local.assessment, rough)
    if not answer.cause:
        return replace(answer, cause=Doubt.RUNS_ON, figure=whole.near, confidence=answer.confidence / 2)
    # The levels show more causes, such as a wrong unit or a mirror image.
    is_explained = rough.cause in (Failure.SCALE, Failure.MIRROR) or not answer.has_failed
    return answer.failed(rough.cause, rough.figure) if isinstance(rough.cause, Failure) and is_explained else answer


def _register_near(problem: Problem, search: Search, pose: Pose, *, is_confirmed: bool) -> Fitted | None:
    """The stable fraction is that of the whole scan, so that different crops can be compared."""
    moving, fixed = problem.scans
    points = moving.sample(problem.settings.max_raw_points)
    near = _near_surface(problem, pose, points)
    if len(near) < problem.settings.min_points:
        return None
    crop = problem.between(moving.part(moving.to_input(near)), fixed, keep_roles=True)
    local = _register(crop, search, pose, is_given=True, is_confirmed=is_confirmed)
    return local._replace(stable=local.stable * len(near) / len(points))


def _near_surface(problem: Problem, pose: Pose, points: Points) -> Points:
    pose, outline = problem.to_working(pose), problem.fixed.points
    margin = problem.settings.reach * min(1, problem.scans[1].radius / problem.unit)
    moved, room = apply_pose(pose, points), margin + problem.spacing
    points = points[((moved >= outline.min(axis=0) - room) & (moved <= outline.max(axis=0) + room)).all(axis=1)]
    return points[np.abs(problem.project(pose, points).residuals) <= margin] if len(points) else points


def _with_other_places(problem: Problem, local: Assessment, rough: Assessment) -> Assessment:
    """The crop has ruled out other poses on the same points, but not a second copy of the part elsewhere."""
    part, poses = problem.scans[1], np.array([local.pose, *rough.alternatives])
    places = invert_pose(problem.oriented(poses)) @ part.frame[:, 3]
    others = tuple(poses[np.linalg.norm(places - places[0], axis=1) > part.radius])
    if local.cause or not others:
        return local
    return replace(local, cause=Doubt.COMPETITORS, alternatives=others, confidence=local.confidence / (1 + len(others)))
