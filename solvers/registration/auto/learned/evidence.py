"""The evidence for and against a pose, from sample points of each cloud matched to the other.

A point is an *inlier* if it lies on the other surface, and a *conflict* if it projects onto that surface but lies off
it. Beyond the other cloud's boundary it is neither, so a small overlap is not penalised, unless it lies in space that
the other scanner saw to be free. All memberships are soft weights.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit, jit_helper
from alignlab.core.poses import Points, Pose, Poses, invert_pose
from alignlab.solvers.registration.auto.level import Level
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.geometry.correspondences import Correspondences, find_correspondences


class Term(IntEnum):
    """Each is a mean over one cloud's sample points."""

    OVERLAP = 0  # near the other surface
    INLIER = 1
    ALIGNED = 2  # an inlier whose normal is parallel to its match's
    DISTINCTIVE = 3  # the same, weighted by distinctiveness
    PRECISE = 4  # the same, with half the tolerance of distance and of angle
    INTERIOR = 5  # aligned, and on neither cloud's boundary
    OPPOSED = 6  # aligned, but seen from the other side
    SHARED_RELIEF = 7  # an inlier, weighted by the roughness that both surfaces have there
    UNSHARED_RELIEF = 8  # the same, by the roughness that only one has
    IN_FRONT = 9  # a conflict on the scanner's side of the other surface
    BEHIND = 10  # a conflict that the other surface hides
    INTERIOR_CONFLICT = 11  # a conflict on neither cloud's boundary
    PARALLEL_CONFLICT = 12  # a conflict between surfaces that face the same way
    OPPOSED_CONFLICT = 13  # and between opposed ones, which may be the two sides of something thin
    RELIEF = 14  # aligned, and on neither cloud's main planes
    RELIEF_CONFLICT = 15  # a conflict that is on none of its own cloud's
    FREE = 16  # in the other's free space; these four follow the flags of `FreeSpace`
    DEEP_IN_FREE = 17
    REVERSE_FREE = 18
    DEEP_IN_REVERSE_FREE = 19
    LIKELIHOOD = 20  # the log density under flat Gaussians on the other's points, over that of an outlier
    # Of the matched points' `Level.offsets`: the product of their parts across the surface, and the sum of those parts'
    # squares. The two give the agreement of the curvatures, and the next two that of the outlines.
    CURVATURE_PRODUCT = 21
    CURVATURE_SQUARES = 22
    OUTLINE_PRODUCT = 23
    OUTLINE_SQUARES = 24


_TERMS = len(Term)
# The verifier's weights hold only for these definitions, which are in spacings: the residual that even smooth surfaces
# are allowed, how far a point's tangent plane extends, and how near to a surface free space says nothing.
_MIN_TOLERANCE, _PLANE_EXTENT, _FREE_MARGIN = 0.25, 1.5, 1.5
# The flat Gaussians of the likelihood, in spacings. A point on the surface has a density of about 30.
_NORMAL_DEVIATION, _TANGENTIAL_DEVIATION, _OUTLIER_DENSITY = 0.15, 1.5, 0.1


def measure(
    problem: Problem, poses: Poses, samples: int, *, exact: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The terms of the moving and of the fixed cloud, shape (poses, 2, terms), and the poses' information matrices.

    Those have shape (poses, 6, 6), for twists of the moving cloud in its own frame. They pair each cloud's normal with
    the other's, so that noise in the normals, which is independent, does not pass for a constraint.

    Args:
        exact: Whether to find true nearest neighbours. Otherwise the likelihood and the matrices are left at zero.
    """
    terms, information = np.zeros((2, len(poses), _TERMS)), np.zeros((2, len(poses), 6, 6))
    for side, motions in enumerate((np.ascontiguousarray(poses), invert_pose(poses))):
        own, other = problem.levels[side], problem.levels[1 - side]
        found = find_correspondences(own.surfels, other.surfels, motions, samples=samples, exact=exact)
        _sum_terms(own, other, motions, found, problem.spacing, exact, terms[side], information[side], np.empty((2, 6)))
    return terms.swapaxes(0, 1), (information[0] + information[0].mT) / 2


def weak_steps(problem: Problem, pose: Pose, min_information: float) -> NDArray[np.float64]:
    """The steps (k, 6) of `problem.motions` that the shapes alone resist by less than this, whatever their colours."""
    (information,) = measure(problem, pose[None], problem.settings.verification_samples, exact=True)[1]
    eigenvalues, steps = problem.motions.eigenmotions(information)
    return steps[eigenvalues < min_information]


def area_ratio(problem: Problem) -> float:
    """The fixed cloud's area over the moving cloud's."""
    moving, fixed = (len(surface.points) * surface.spacing**2 for surface in (problem.moving, problem.fixed))
    return fixed / moving


def as_areas(problem: Problem, terms: NDArray[np.float64]) -> NDArray[np.float64]:
    """The two clouds' terms averaged, as fractions of the moving cloud's area, shape (poses, terms)."""
    return (terms[:, 0] + terms[:, 1] * area_ratio(problem)) / 2


def conflict_ratios(areas: NDArray[np.float64]) -> NDArray[np.float64]:
    """Among the points that project onto the other surface, the fraction that lie off it; 1 if there are none."""
    conflicts = areas[:, Term.IN_FRONT] + areas[:, Term.BEHIND] + 1e-9
    return conflicts / (conflicts + areas[:, Term.INLIER])


@jit(error_model="numpy", fastmath=True, nogil=True)
def _sum_terms(
    own: Level,
    other: Level,
    poses: Poses,
    found: Correspondences,
    spacing: float,
    exact: bool,
    terms: np.ndarray,
    information: np.ndarray,
    jacobians: np.ndarray,
) -> None:
    min_tolerance, free_margin = _MIN_TOLERANCE * spacing, _FREE_MARGIN * spacing
    points, normals, roughness = own.surfels.points, own.surfels.normals, own.surfels.roughness
    other_points, other_normals, neighbours = other.surfels.points, other.surfels.normals, other.surfels.neighbours
    other_roughness, other_spacings, other_interior = other.surfels.roughness, other.surfels.spacings, other.interior
    distinctiveness, own_interior = own.distinctiveness, own.interior
    own_planes, other_planes, offsets, other_offsets = own.planes, other.planes, own.offsets, other.offsets
    free, corner, cell_size = other.free_space
    rows, residuals, tangential, cosines = found
    are_views, samples = own.is_single_view and other.is_single_view, rows.shape[1]
    for index in range(len(poses)):
        pose, sums = poses[index], terms[index]
        for sample in range(samples):
            px, py, pz = points[sample, 0], points[sample, 1], points[sample, 2]
            x = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz + pose[0, 3]
            y = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz + pose[1, 3]
            z = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz + pose[2, 3]
            row, residual, cosine = rows[index, sample], residuals[index, sample], cosines[index, sample]
            if row < 0 or abs(residual) > free_margin:
                i, j, k = (x - corner[0]) / cell_size, (y - corner[1]) / cell_size, (z - corner[2]) / cell_size
                if 0 <= i < free.shape[0] and 0 <= j < free.shape[1] and 0 <= k < free.shape[2]:
                    for flag in range(4):
                        sums[Term.FREE.value + flag] += free[int(i), int(j), int(k), flag]
            if row < 0:
                continue
            # A point projects onto the other surface if it is within the extent of its match's tangent plane.
            extent = (tangential[index, sample] / (_PLANE_EXTENT * other_spacings[row])) ** 4
            if extent > 5:
                continue
            projects = _decay(extent)
            # Noise has long tails, so conflicts use a Gaussian of twice the deviation. Inliers use its fourth power,
            # which is the Gaussian of the deviation itself.
            variance = (roughness[sample] ** 2 + other_roughness[row] ** 2) / 2 + min_tolerance**2
            near = _decay(residual * residual / (8 * variance))
            inlier, conflict = projects * near**4, projects * (1 - near)
            aligned, interior = inlier * cosine * cosine, own_interior[sample] * other_interior[row]
            sums[Term.OVERLAP.value] += projects * near > 0.5
            sums[Term.INLIER.value] += inlier
            sums[Term.ALIGNED.value] += aligned
            sums[Term.DISTINCTIVE.value] += aligned * distinctiveness[sample]
            sums[Term.PRECISE.value] += projects * near**16 * cosine**8 * distinctiveness[sample]
            sums[Term.INTERIOR.value] += aligned * interior
            sums[Term.OPPOSED.value] += aligned * (are_views and cosine < 0)
            sums[Term.SHARED_RELIEF.value] += inlier * min(roughness[sample], other_roughness[row]) / spacing
            sums[Term.UNSHARED_RELIEF.value] += inlier * abs(roughness[sample] - other_roughness[row]) / spacing
            sums[Term.BEHIND.value if other.is_single_view and residual > 0 else Term.IN_FRONT.value] += conflict
            sums[Term.INTERIOR_CONFLICT.value] += conflict * interior
            sums[Term.OPPOSED_CONFLICT.value if cosine < 0 else Term.PARALLEL_CONFLICT.value] += (
                conflict * cosine * cosine * are_views
            )
            sums[Term.RELIEF.value] += aligned * (own_planes[sample] < 0 and other_planes[row] < 0)
            sums[Term.RELIEF_CONFLICT.value] += conflict * (own_planes[sample] < 0)

            own_across = other_across = product = squares = 0.0
            for axis in range(3):
                offset = pose[axis, 0] * offsets[sample, 0] + pose[axis, 1] * offsets[sample, 1]
                offset += pose[axis, 2] * offsets[sample, 2]
                own_across += offset * other_normals[row, axis]
                other_across += other_offsets[row, axis] * other_normals[row, axis]
                product += offset * other_offsets[row, axis]
                squares += offset**2 + other_offsets[row, axis] ** 2
            weight, across = projects * near / spacing**2, own_across**2 + other_across**2
            sums[Term.CURVATURE_PRODUCT.value] += weight * own_across * other_across
            sums[Term.CURVATURE_SQUARES.value] += weight * across
            sums[Term.OUTLINE_PRODUCT.value] += weight * (product - own_across * other_across)
            sums[Term.OUTLINE_SQUARES.value] += weight * (squares - across)
            if exact and inlier > 1e-3:
                density = _density(other_points, other_normals, other_roughness, neighbours, row, (x, y, z), spacing)
                sums[Term.LIKELIHOOD.value] += np.log1p(density)
                for axis in range(3):
                    jacobians[0, 3 + axis] = normals[sample, axis]
                    jacobians[1, 3 + axis] = (
                        pose[0, axis] * other_normals[row, 0]
                        + pose[1, axis] * other_normals[row, 1]
                        + pose[2, axis] * other_normals[row, 2]
                    )
                for side in range(2):
                    nx, ny, nz = jacobians[side, 3], jacobians[side, 4], jacobians[side, 5]
                    jacobians[side, 0], jacobians[side, 1] = py * nz - pz * ny, pz * nx - px * nz
                    jacobians[side, 2] = px * ny - py * nx
                weight = inlier * cosine / samples
                for first in range(6):
                    for second in range(6):
                        information[index, first, second] += weight * jacobians[0, first] * jacobians[1, second]
        for term in range(len(sums)):
            sums[term] /= samples


@jit(error_model="numpy", fastmath=True, inline="always")
def _density(
    points: Points,
    normals: Points,
    roughness: np.ndarray,
    neighbours: np.ndarray,
    nearest: int,
    query: tuple[float, float, float],
    spacing: float,
) -> float:
    """Under flat Gaussians on a point's neighbours, in units of the density of outliers."""
    density = 0.0
    for column in range(neighbours.shape[1]):
        row = neighbours[nearest, column]
        dx, dy, dz = points[row, 0] - query[0], points[row, 1] - query[1], points[row, 2] - query[2]
        across = (dx * normals[row, 0] + dy * normals[row, 1] + dz * normals[row, 2]) ** 2
        variance = roughness[row] ** 2 / 2 + (_NORMAL_DEVIATION * spacing) ** 2
        along = (dx * dx + dy * dy + dz * dz - across) / (_TANGENTIAL_DEVIATION * spacing) ** 2
        density += _decay((across / variance + along) / 2) * spacing / np.sqrt(variance)
    return density / _OUTLIER_DENSITY


@jit_helper(error_model="numpy", fastmath=True)
def _decay(value: float) -> float:
    """Within 0.02 of exp(-value), and several times as fast."""
    return max(1 - value / 16, 0.0) ** 16
