"""Gauss-Newton on the poses of many scans at once, from the normal equations of a residual for each pair."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import RigidTransform

from alignlab.core.poses import Pose, Poses, invert_pose
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations
from alignlab.solvers.registration.geometry.se3 import adjoints, from_twists
from alignlab.solvers.registration.multiway.edges import Edge

# Each pair also resists every motion by this fraction of its weight, which keeps a free direction where it is.
_DAMPING = 1e-3


class PoseGraph:
    """The poses of some scans, and pairs (source, target) that connect them all. The first scan does not move."""

    def __init__(self, scans: Sequence[Scan], poses: Mapping[int, Pose], pairs: Sequence[tuple[int, int]]) -> None:
        self._numbers, self._poses = list(poses), np.array(list(poses.values()))
        rows = {number: row for row, number in enumerate(poses)}
        self._ends = np.array([[rows[source], rows[target]] for source, target in pairs])
        self._radii = np.array([scans[number].radius for number in poses])

    @property
    def poses(self) -> dict[int, Pose]:
        return dict(zip(self._numbers, self._poses, strict=True))

    def relative_poses(self) -> Poses:
        sources, targets = self._ends.T
        return invert_pose(self._poses[targets]) @ self._poses[sources]

    def step(self, equations: NormalEquations) -> None:
        """Move to the minimum of the sum of the pairs' costs. Only rigid motions are allowed."""
        # A scan's unknowns are a twist in its own frame, with the translation in its radii.
        units, hessians = np.where(np.arange(6) < 3, 1, self._radii[:, None]), equations[:, :6, :6]
        of_source, of_target = units[self._ends[:, 0], None], units[self._ends[:, 1], None]
        jacobians = np.concatenate(
            [np.eye(6) * of_source, -adjoints(invert_pose(self.relative_poses())) * of_target], -1
        )
        weights = hessians[:, 3:, 3:].trace(axis1=1, axis2=2) + 1e-6 / self._radii[self._ends[:, 0]] ** 2
        damping = _DAMPING * weights[:, None, None] * of_source[..., ::-1] ** 2 * np.eye(6)
        blocks = jacobians.mT @ (hessians + damping) @ jacobians

        unknowns = (6 * self._ends[..., None] + np.arange(6)).reshape(-1, 12)
        rows, columns = np.broadcast_arrays(unknowns[..., None], unknowns[:, None])
        hessian = coo_array((blocks.ravel(), (rows.ravel(), columns.ravel()))).tocsc()
        gradient = np.bincount(unknowns.ravel(), (jacobians.mT @ equations[:, :6, -1:]).ravel())
        twists = spsolve(hessian[6:, 6:], gradient[6:]).reshape(-1, 6)
        self._poses[1:] = self._poses[1:] @ from_twists(twists * units[1:])


def edge_equations(edges: Sequence[Edge], poses: Poses) -> tuple[NormalEquations, np.ndarray]:
    """The residual of relative poses from the edges' own; and the mean squares by which the overlaps are then off."""
    twists = RigidTransform.from_matrix(invert_pose(poses) @ [edge.pose for edge in edges]).as_exp_coords()
    equations = np.zeros((len(edges), 7, 8))
    equations[:, :6, :6] = [edge.information for edge in edges]
    equations[:, :6, 7:] = equations[:, :6, :6] @ twists[..., None]
    return equations, np.vecdot(twists, equations[:, :6, 7]) / np.clip([edge.overlap for edge in edges], 0.08, None)


def optimise_edges(
    scans: Sequence[Scan], poses: Mapping[int, Pose], edges: Sequence[Edge], kernel_scales: Sequence[float]
) -> tuple[dict[int, Pose], float]:
    """The poses that fit the edges best, and the sum of the mean squares by which their overlaps are off, in spacings.

    Args:
        kernel_scales: One an iteration, of the Cauchy kernel that keeps a contradicted edge from bending the others.
    """
    graph = PoseGraph(scans, poses, [(edge.source, edge.target) for edge in edges])
    for scale in kernel_scales:
        equations, squares = edge_equations(edges, graph.relative_poses())
        graph.step(equations / (1 + squares[:, None, None] / scale**2))
    return graph.poses, float(edge_equations(edges, graph.relative_poses())[1].sum())
