"""Gauss-Newton on the poses of many scans at once, from the normal equations of a residual for each pair."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array, csc_array, diags_array
from scipy.sparse.linalg import splu, spsolve

from alignlab.core.poses import Pose, Poses, invert_pose
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.gauss_newton import Array, NormalEquations, held_at
from alignlab.solvers.registration.geometry.se3 import adjoints, cross_matrices, from_twists, twists_between
from alignlab.solvers.registration.multiway.edges import Edge

# Each pair also resists every motion by this fraction of its weight, which keeps a free direction where it is.
_DAMPING = 1e-3


class PoseGraph:
    """The poses of some scans, and pairs (source, target) that connect them all. The first scan does not move."""

    def __init__(
        self, scans: Sequence[Scan], poses: Mapping[int, Pose], pairs: Sequence[tuple[int, int]], level: bool
    ) -> None:
        """With `level`, a scan rotates only about its vertical."""
        self._numbers, self._poses = list(poses), np.array(list(poses.values()))
        rows = {number: row for row, number in enumerate(poses)}
        self._ends = np.array([[rows[source], rows[target]] for source, target in pairs])
        self._radii, self._scans = np.array([scans[number].radius for number in poses]), scans
        # A scan's unknowns are a twist in its own frame, with the translation in its radii.
        self._bases = np.eye(6) * np.where(np.arange(6) < 3, 1, self._radii[:, None, None])
        if level:
            self._bases[:, :3, :3] = [np.outer(scans[number].up, [1, 0, 0]) for number in poses]

    @property
    def poses(self) -> dict[int, Pose]:
        return dict(zip(self._numbers, self._poses, strict=True))

    def relative_poses(self) -> Poses:
        sources, targets = self._ends.T
        return invert_pose(self._poses[targets]) @ self._poses[sources]

    def step(self, equations: NormalEquations) -> None:
        """Move to the minimum of the sum of the pairs' costs."""
        hessian, gradient = self._system(equations, _DAMPING)
        twists = self._bases[1:] @ spsolve(hessian, gradient).reshape(-1, 6, 1)
        self._poses[1:] = self._poses[1:] @ from_twists(twists[..., 0])

    def standard_errors(self, equations: NormalEquations) -> Array:
        """Of each scan's points against the first scan, as an RMS over them."""
        factors, errors = splu(self._system(equations, 1e-12)[0]), [0.0]
        for row, (number, basis) in enumerate(zip(self._numbers[1:], self._bases[1:], strict=True)):
            covariance = factors.solve(np.eye(factors.shape[0], 6, -6 * row))[6 * row : 6 * row + 6]
            points = self._scans[number].keypoints
            slopes = -cross_matrices(points) @ basis[:3] + basis[3:]
            errors.append(np.sqrt(abs(np.vdot(slopes @ covariance, slopes)) / len(points)))
        return np.array(errors)

    def variance_factor(self, equations: NormalEquations) -> float:
        """By how much the pairs disagree around loops, over what their own errors explain; at least 1."""
        gradients, redundancy = equations[:, :6, 7], 6 * (equations.any(axis=(1, 2)).sum() - len(self._numbers) + 1)
        misclosure = np.einsum("ki,kij,kj", gradients, np.linalg.pinv(equations[:, :6, :6], hermitian=True), gradients)
        return float(max(misclosure / redundancy if redundancy > 0 else 1, 1))

    def _system(self, equations: NormalEquations, damping: float) -> tuple[csc_array, np.ndarray]:
        """The normal equations for all scans but the first."""
        hessians, (of_source, of_target) = equations[:, :6, :6], self._bases[self._ends.T]
        jacobians = np.concatenate([of_source, -adjoints(invert_pose(self.relative_poses())) @ of_target], -1)
        radii = self._radii[self._ends[:, 0], None]
        weights = hessians[:, 3:, 3:].trace(axis1=1, axis2=2)[:, None] + 1e-6 / radii**2
        resistances = damping * weights * np.where(np.arange(6) < 3, radii**2, 1)
        blocks = jacobians.mT @ (hessians + resistances[..., None] * np.eye(6)) @ jacobians

        unknowns = (6 * self._ends[..., None] + np.arange(6)).reshape(-1, 12)
        rows, columns = np.broadcast_arrays(unknowns[..., None], unknowns[:, None])
        is_locked = ~self._bases.any(axis=1).ravel()
        hessian = coo_array((blocks.ravel(), (rows.ravel(), columns.ravel()))) + diags_array(is_locked.astype(float))
        gradient = np.bincount(unknowns.ravel(), (jacobians.mT @ equations[:, :6, -1:]).ravel())
        return hessian.tocsc()[6:, 6:], gradient[6:]


def edge_equations(edges: Sequence[Edge], poses: Poses) -> tuple[NormalEquations, np.ndarray]:
    """The residual of relative poses from the edges' own; and the mean squares by which the overlaps are then off."""
    optima = np.array([edge.pose for edge in edges])
    equations = held_at(optima, np.array([edge.information for edge in edges]), poses)
    squares = np.vecdot(twists_between(poses, optima), equations[:, :6, 7])
    return equations, squares / np.clip([edge.overlap for edge in edges], 0.08, None)


def optimise_edges(
    scans: Sequence[Scan], poses: Mapping[int, Pose], edges: Sequence[Edge], kernel_scales: Sequence[float], level: bool
) -> tuple[dict[int, Pose], float]:
    """The poses that fit the edges best, and the sum of the mean squares by which their overlaps are off, in spacings.

    Args:
        kernel_scales: One an iteration, of the Cauchy kernel that keeps a contradicted edge from bending the others.
    """
    graph = PoseGraph(scans, poses, [(edge.source, edge.target) for edge in edges], level)
    for scale in kernel_scales:
        equations, squares = edge_equations(edges, graph.relative_poses())
        graph.step(equations / (1 + squares[:, None, None] / scale**2))
    return graph.poses, float(edge_equations(edges, graph.relative_poses())[1].sum())
