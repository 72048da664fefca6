"""The last stage of refinement, on the user's own points. Poses here are input poses."""

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, procrustes
from alignlab.solvers.registration.auto.preprocess import Pair
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.geometry.normals import fit_planes
from alignlab.solvers.registration.geometry.point_to_plane import fit_to_planes


class RawRefiner:
    """Matches a sample of the cloud with fewer points to all the points of the other."""

    def __init__(self, pair: Pair) -> None:
        self._swapped = len(pair.source.raw) > len(pair.target.raw)
        self._sparse, self._dense = (pair.target, pair.source) if self._swapped else (pair.source, pair.target)
        self._max_distance = SETTINGS.raw_max_distance * pair.spacing * pair.unit

    def shared_point_noise(self, pose: Pose) -> float | None:
        """The median distance between shared points, if most points in the overlap pass the ratio test; else None."""
        samples = apply_pose(self._oriented(pose), self._sparse.subsample)
        nearest, second = self._dense.tree.query(samples, 2, distance_upper_bound=self._max_distance)[0].T
        shared = nearest[(nearest <= SETTINGS.shared_distance_ratio * second) & np.isfinite(second)]
        if 2 * len(shared) <= np.isfinite(second).sum():
            return None
        return max(float(np.median(shared)), np.finfo(float).eps * self._max_distance)

    def match_shared_points(self, pose: Pose, noise: float) -> Pose:
        return self._oriented(_softassign(self._sparse.subsample, self._dense.tree, self._oriented(pose), noise))

    def fit_local_planes(self, pose: Pose) -> Pose:
        """Point to plane at full resolution, where the clouds are dense and clean enough to gain by it."""
        sparse, dense = self._sparse, self._dense
        if len(dense.raw) < SETTINGS.raw_points_per_voxel * len(dense.fine):
            return pose
        motion = self._oriented(pose)
        stride = max(SETTINGS.raw_min_stride, len(sparse.raw) // SETTINGS.raw_max_samples)
        samples = apply_pose(motion, max(sparse.subsample, sparse.raw[::stride], key=len))
        neighbours = SETTINGS.raw_normal_neighbours
        distances, rows = dense.tree.query(samples, neighbours, distance_upper_bound=self._max_distance)
        # Drop samples whose neighbours are all about equally far: they lie beyond the cloud's boundary, or have found
        # many copies of one point, which define no plane.
        inside = np.isfinite(distances[:, -1]) & (distances[:, 0] < distances[:, -1] / 2)
        if inside.sum() < SETTINGS.raw_min_correspondences:
            return pose
        samples, rows, radii = samples[inside], rows[inside], distances[inside, -1]
        matches, (normals, _) = dense.raw[rows[:, 0]], fit_planes(dense.raw, rows)
        if np.median(np.abs(np.vecdot(matches - samples, normals)) / radii) > SETTINGS.raw_max_residual:
            return pose
        correction = fit_to_planes(
            samples,
            matches,
            normals,
            sparse.radius,
            iterations=SETTINGS.raw_iterations,
            kernel_scale=SETTINGS.raw_kernel_scale,
        )
        return self._oriented(correction @ motion)

    def _oriented(self, pose: Pose) -> Pose:
        """Converts a pose of source onto target to one of sparse onto dense, and back."""
        return invert_pose(pose) if self._swapped else pose


def _softassign(samples: Points, tree: KDTree, pose: Pose, noise: float) -> Pose:
    """Refine a pose by soft one-to-one matching, as in robust point matching (Gold et al. 1998).

    Where noise is as large as the spacing, the nearest neighbour is often the wrong point. Sinkhorn normalisation
    lets no point take more than one match, which undoes much of that. The matches, the pose and the noise (a standard
    deviation along one axis) are estimated alternately.
    """
    variance, min_variance = noise**2, (np.finfo(float).eps * noise) ** 2
    # The affinity of having no match, so that points outside the overlap need not take one.
    slack = np.exp(-(SETTINGS.softassign_outlier_distance**2) / 2)
    ranks, target_scaling = range(1, min(SETTINGS.softassign_candidates, tree.n) + 1), np.ones(tree.n)
    for _ in range(SETTINGS.softassign_searches):
        rows = tree.query(apply_pose(pose, samples), ranks)[1].T.copy()
        candidates = tree.data.T[:, rows]
        for _ in range(SETTINGS.softassign_iterations):
            squares = np.square(candidates - apply_pose(pose, samples).T[:, None]).sum(axis=0)
            affinities = np.exp(squares / (-2 * variance))
            for _ in range(SETTINGS.sinkhorn_iterations):
                normalised = affinities / ((affinities * target_scaling[rows]).sum(axis=0) + slack)
                target_scaling = 1 / (np.bincount(rows.ravel(), normalised.ravel(), tree.n) + slack)
            assignment = normalised * target_scaling[rows]
            weights = assignment.sum(axis=0)
            if weights.sum() < 3:
                return pose
            matches = (assignment * candidates).sum(axis=1) / weights.clip(min=np.finfo(float).tiny)
            pose = procrustes(samples, matches.T, weights)
            variance = max((assignment * squares).sum() / (3 * weights.sum()), min_variance)
    return pose
