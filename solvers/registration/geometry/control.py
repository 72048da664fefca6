"""Poses from named points that several frames share, with mistyped points left out; and each point's residual."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from alignlab.core.control import SITE, ControlResidual, Picks
from alignlab.core.poses import Points, Pose, apply_pose, make_pose, procrustes, rms_radius

# A point is an outlier if it misses by this many times the others' usual residual. Three or four good points can agree
# very closely by chance, so it must also miss by this fraction of the points' RMS radius.
_OUTLIER_RATIO, _OUTLIER_FLOOR = 6.0, 2e-3
# Points that disagree by more than this fraction of their RMS radius fix no pose; nor do those so near to one line.
_MAX_MISFIT, _MIN_WIDTH = 0.1, 0.02


def fit_points(source: Points, target: Points, level: bool) -> Pose | None:
    """The pose that puts the rows on each other, but for outliers; None if they fix none.

    It needs three points off a line, or with `level` two that are not one above the other.
    """
    fewest, kept = 2 if level else 3, np.arange(len(source))
    while len(kept) > fewest:
        # Without the point whose absence helps most, that point's own miss shows whether it is an outlier.
        rests = [np.delete(kept, place) for place in range(len(kept))]
        fits = [_fit(source[rest], target[rest], level) for rest in rests]
        worst = int(np.argmin([misfit for _, misfit in fits]))
        (pose, misfit), row = fits[worst], kept[worst]
        limit = max(_OUTLIER_RATIO * misfit, _OUTLIER_FLOOR * rms_radius(source[kept]))
        is_bad = _fit(source[kept], target[kept], level)[1] > _MAX_MISFIT * rms_radius(source[kept])
        if not np.isfinite(misfit) or not (
            is_bad or np.linalg.norm(apply_pose(pose, source[row]) - target[row]) > limit
        ):
            break
        kept = rests[worst]
    if len(kept) < fewest or 2 * len(kept) <= len(source):
        return None
    pose, misfit = _fit(source[kept], target[kept], level)
    return pose if misfit <= _MAX_MISFIT * rms_radius(source[kept]) else None


def tie_frames(picks: Picks, level: bool, may_be_level: bool = False) -> list[dict[int, Pose]]:
    """The sets of frames that their points tie together, each with poses into its lowest-numbered frame.

    Args:
        may_be_level: Whether to try a level pose where the points fix no other.
    """
    waiting, sets = sorted(picks), []
    while waiting:
        poses = {waiting.pop(0): np.eye(4)}
        while placed := _next_frame(picks, poses, waiting, (level, *[True] * may_be_level)):
            poses[placed[0]] = placed[1]
            waiting.remove(placed[0])
        sets.append(poses)
    return sets


def pooled(picks: Picks, poses: Mapping[int, Pose]) -> dict[str, Points]:
    """Each point once, in the poses' frame: at its site coordinates, or else at the median of its picks."""
    places: dict[str, list[Points]] = {}
    for frame, pose in poses.items():
        for name, point in picks.get(frame, {}).items():
            places.setdefault(name, []).append(apply_pose(pose, point))
    surveyed = {name: apply_pose(poses[SITE], point) for name, point in picks[SITE].items()} if SITE in poses else {}
    return {name: np.median(own, axis=0) for name, own in places.items()} | surveyed


def control_residuals(picks: Picks, groups: list[dict[int, Pose]], noise: float) -> tuple[ControlResidual, ...]:
    """Of every pick, given the poses of each group of scans. `noise` is a length that no pick is expected to beat."""
    rows: list[tuple[str, int, Points]] = []
    for poses in groups:
        for scan in sorted(poses.keys() & picks.keys() - {SITE}):
            for name, point in picks[scan].items():
                own = {frame: {name: picks[frame][name]} for frame in poses if name in picks.get(frame, {})}
                place = pooled(own, {frame: poses[frame] for frame in own})[name] if len(own) > 1 else np.nan
                rows.append((name, scan, apply_pose(poses[scan], point) - place))
    lengths = np.array([np.linalg.norm(offset) for *_, offset in rows])
    # The middle one of three picks is their median, and its residual of zero says nothing of the others.
    checked = lengths[lengths > 0]
    limit = _OUTLIER_RATIO * max(float(np.quantile(checked, 0.5, method="lower")) if len(checked) else 0.0, noise)
    return tuple(
        ControlResidual(name, scan, tuple(offset.tolist()), float(length), bool(length > limit))
        for (name, scan, offset), length in zip(rows, lengths, strict=True)
    )


def _next_frame(
    picks: Picks, poses: Mapping[int, Pose], waiting: list[int], levels: tuple[bool, ...]
) -> tuple[int, Pose] | None:
    known = pooled(picks, poses)
    shared = {frame: [name for name in picks[frame] if name in known] for frame in waiting}
    for level in levels:
        for frame in sorted(waiting, key=lambda frame: -len(shared[frame])):
            source, target = (
                np.reshape([own[name] for name in shared[frame]], (-1, 3)) for own in (picks[frame], known)
            )
            if (pose := fit_points(source, target, level)) is not None:
                return frame, pose
    return None


def _fit(source: Points, target: Points, level: bool) -> tuple[Pose, float]:
    """The least-squares pose, and the RMS distance that its degrees of freedom leave; infinite if it is not fixed."""
    first, second = source - source.mean(axis=0), target - target.mean(axis=0)
    if level:
        width = np.linalg.norm(first[:, :2])
        turn = np.exp(1j * np.angle(np.vdot(_in_plan(first), _in_plan(second))))
        rotation = np.array([[turn.real, -turn.imag, 0], [turn.imag, turn.real, 0], [0, 0, 1]])
        pose = make_pose(rotation, target.mean(axis=0) - rotation @ source.mean(axis=0))
    else:
        width, pose = np.linalg.svd(first, compute_uv=False)[1], procrustes(source, target)
    squares = np.square(first @ pose[:3, :3].T - second).sum()
    misfit = float(np.sqrt(squares / (len(source) - (4 if level else 6) / 3)))
    return pose, misfit if width > _MIN_WIDTH * np.linalg.norm(first) else np.inf


def _in_plan(points: Points) -> NDArray[np.complex128]:
    return points[:, 0] + 1j * points[:, 1]
