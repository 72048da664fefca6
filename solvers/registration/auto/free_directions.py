"""The motions that an overlap does not resist: along a plane or a corridor, and about a pipe's axis."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.spatial.transform import RigidTransform

from alignlab.core.poses import Points, Pose, apply_pose, invert_pose
from alignlab.core.registration import FreeDirection
from alignlab.solvers.registration.auto.hypotheses import Hypothesis
from alignlab.solvers.registration.auto.preprocess import Pair
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.geometry.se3 import motion_metric

# A twist that moves the points by one radius is a spin if it turns them by this many radians.
_MIN_SPIN = 0.2


def free_directions(pair: Pair, hypothesis: Hypothesis) -> tuple[FreeDirection, ...]:
    twists = _free_twists(pair, hypothesis)
    if not twists.size:
        return ()
    # Choose the basis in which slides are apart from spins.
    twists = (twists @ np.linalg.eigh(twists[:3].T @ twists[:3]).eigenvectors).T
    frame = _to_target(pair, hypothesis.pose)
    found = []
    for rotation, translation in zip(twists[:, :3], twists[:, 3:], strict=True):
        is_spin = np.linalg.norm(rotation) > _MIN_SPIN
        axis = frame[:3, :3] @ (rotation if is_spin else translation)
        axis *= np.sign(axis[np.abs(axis).argmax()]) / np.linalg.norm(axis)
        point: Points = np.cross(rotation, translation) / (rotation @ rotation) if is_spin else np.zeros(3)
        place = apply_pose(frame, pair.unit * point)
        found.append(FreeDirection("spin" if is_spin else "slide", tuple(axis.tolist()), tuple(place.tolist())))
    return tuple(found)


def one_of_each_family(pair: Pair, chosen: Hypothesis, competitors: list[Hypothesis]) -> list[Hypothesis]:
    """The competitors, less those to which the free directions alone lead from a better one."""
    twists, metric = _free_twists(pair, chosen), _metric(pair)
    kept: list[Hypothesis] = []
    for other in competitors:
        relative = np.array([invert_pose(each.pose) @ other.pose for each in kept]).reshape(-1, 4, 4)
        motions = RigidTransform.from_matrix(relative).as_exp_coords() if kept else np.empty((0, 6))
        rest = motions - motions @ metric @ twists @ twists.T
        if (np.vecdot(rest @ metric, rest) > (2 * SETTINGS.same_pose) ** 2).all():
            kept.append(other)
    return kept


def _free_twists(pair: Pair, hypothesis: Hypothesis) -> NDArray[np.float64]:
    """Columns (6, k) in the moving cloud's frame, each of which moves its points by one radius."""
    stiffnesses, twists = eigh(hypothesis.information, _metric(pair))
    inliers = np.trace(hypothesis.information[3:, 3:])
    return twists[:, stiffnesses < SETTINGS.free_stiffness * inliers]


def _metric(pair: Pair) -> NDArray[np.float64]:
    return motion_metric(pair.moving.points) + pair.spacing**2 * np.eye(6)


def _to_target(pair: Pair, pose: Pose) -> Pose:
    """From the moving cloud's principal axes, in the input's units, to the target's coordinates."""
    return pair.target.frame if pair.swapped else pair.to_input(pose) @ pair.source.frame
