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
# In radians and radii: far less than a kernel's scale, so that the next matches are those that were predicted.
_LINEAR_ENOUGH = 1e-3
_MOST_LINEARISATIONS = 20


class PoseGraph:
    """The poses of some scans, and pairs (source, target) that connect them all. The first scan does not move."""

    def __init__(
        self, scans: Sequence[Scan], poses: Mapping[int, Pose], pairs: Sequence[tuple[int, int]], level: bool
    ) -> None:
        """With `level`, a scan rotates only about its vertical."""
        self._numbers, self._poses = list(poses), np.array(list(poses.values()))
        rows = {number: row for row, number in enumerate(poses)}
        self._ends = np.array([[rows[source], rows[target]] for source, target in pairs])
        self._columns = (6 * self._ends[..., None] + np.arange(6)).reshape(-1, 12)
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
        """Move to the minimum of the sum of the pairs' costs, each of which is quadratic in its relative twist.

        That is not quadratic in the poses. Slight bends swing the end of a long chain far, and one linear step would
        then tear neighbours apart. So it is repeated until the pairs have moved as it predicted.
        """
        starts, moved = self.relative_poses(), np.zeros((len(self._ends), 6))
        hessians, gradients = self._damped(equations, _DAMPING), equations[:, :6, -1]
        in_radii = np.where(np.arange(6) < 3, 1, self._radii[self._ends[:, :1]])
        for _ in range(_MOST_LINEARISATIONS):
            jacobians, unknowns = self._jacobians(), np.zeros((len(self._poses), 6))
            remaining = gradients - np.vecdot(hessians, moved[:, None])
            gradient = np.bincount(self._columns.ravel(), (jacobians.mT @ remaining[..., None]).ravel())
            unknowns[1:] = spsolve(self._hessian(jacobians, hessians), gradient[6:]).reshape(-1, 6)
            self._poses[1:] = self._poses[1:] @ from_twists(np.vecdot(self._bases, unknowns[:, None])[1:])
            predicted = moved + np.vecdot(jacobians, unknowns[self._ends].reshape(-1, 1, 12))
            moved = twists_between(starts, self.relative_poses())
            if np.abs((moved - predicted) / in_radii).max() <= _LINEAR_ENOUGH:
                return

    def standard_errors(self, equations: NormalEquations) -> Array:
        """Of each scan's points against the first scan, as an RMS over them."""
        factors, errors = splu(self._hessian(self._jacobians(), self._damped(equations, 1e-12))), [0.0]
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

    def _jacobians(self) -> Array:
        """Of each pair's relative twist, by the unknowns of its source and of its target, shape (pairs, 6, 12)."""
        of_source, of_target = self._bases[self._ends.T]
        return np.concatenate([of_source, -adjoints(invert_pose(self.relative_poses())) @ of_target], -1)

    def _damped(self, equations: NormalEquations, damping: float) -> Array:
        hessians, radii = equations[:, :6, :6], self._radii[self._ends[:, 0], None]
        weights = hessians[:, 3:, 3:].trace(axis1=1, axis2=2)[:, None] + 1e-6 / radii**2
        # A pair that has lost its matches still holds, or rounding would place the scans beyond it.
        resistances = damping * (weights + damping * np.median(weights)) * np.where(np.arange(6) < 3, radii**2, 1)
        return hessians + resistances[..., None] * np.eye(6)

    def _hessian(self, jacobians: Array, hessians: Array) -> csc_array:
        """For all scans but the first."""
        rows, columns = np.broadcast_arrays(self._columns[..., None], self._columns[:, None])
        blocks, is_locked = jacobians.mT @ hessians @ jacobians, ~self._bases.any(axis=1).ravel()
        hessian = coo_array((blocks.ravel(), (rows.ravel(), columns.ravel()))) + diags_array(is_locked.astype(float))
        return hessian.tocsc()[6:, 6:]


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
