"""Finding a small cloud in a far larger one, at the small one's resolution.

Here the small cloud's pairs fill the hash table, and reference points all over the large cloud vote, a tile at a
time. The best places are then cut out and searched as ordinary pairs.
"""

import logging

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.ppf import DISTANCE_BINS, OrientedPoints, PairTable
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.search import search_poses
from alignlab.solvers.registration.auto.settings import Settings
from alignlab.solvers.registration.auto.start import Found
from alignlab.solvers.registration.geometry.downsample import voxel_downsample_to
from alignlab.solvers.registration.geometry.normals import fit_planes

log = logging.getLogger(__name__)

_NORMAL_NEIGHBOURS = 9
_SCREENING_SAMPLES = 150
# The large cloud must have a point for about every so many voxels, or the small one would fall between its points.
_MAX_SPARSENESS = 3.0
_POSES_PER_PLACE = 40


def locate(problem: Problem, estimates: list[Pose]) -> Found | None:
    """The hypotheses at the likeliest place, and the best pose at each other place; None if there is no place.

    Args:
        estimates: Input poses, whose places are searched first.
    """
    log.info("looking for the small cloud in the large one")
    settings, small = problem.settings, problem.scans[0]
    poses = np.concatenate([problem.oriented(np.reshape(estimates, (-1, 4, 4))), _located_poses(problem)])
    centres, poses = poses[:, :3, :3] @ small.frame[:3, 3] + poses[:, :3, 3], problem.oriented(poses)
    places, is_open = [], np.ones(len(poses), dtype=bool)
    for _ in range(settings.locate_places):
        if not is_open.any():
            break
        is_near = is_open & (np.linalg.norm(centres - centres[is_open.argmax()], axis=1) < small.radius)
        is_open &= ~is_near
        if crop := problem.cropped(poses[is_near.argmax()]):
            places.append(place := HypothesisSet(LearnedVerifier(crop)))
            nearby = np.array([crop.to_working(pose) for pose in poses[is_near][:_POSES_PER_PLACE]])
            place.add(place.shortlist(nearby, len(nearby), settings.voting_passes[0].verified), settings.fine_icp)
            search_poses(place, quick=True)
    if not places:
        return None
    best, *others = sorted(places, key=lambda place: -place.log_odds(place.members).max())
    elsewhere = [(place.problem.to_input(place.best().pose), place.log_odds(place.members).max()) for place in others]
    # Crops overlap, so one pose may be found in several.
    known = [each.pose for each in best.answers()]
    merged = np.array(known + [best.problem.to_working(pose) for pose, _ in elsewhere])
    rows = best.problem.metric.distinct(merged, settings.same_pose)
    return Found(best, elsewhere=tuple(elsewhere[row - len(known)] for row in rows if row >= len(known)))


def _located_poses(problem: Problem) -> Poses:
    """Rough poses of the small cloud onto the large one, between their input coordinates, best first."""
    settings, (small, large) = problem.settings, problem.scans
    rng = np.random.default_rng(small.seed)
    voxel = small.radius * voxel_downsample_to(small.fine, settings.locate_points, small.voxel)[1]
    spacing = np.median(large.tree.query(large.to_input(large.subsample[:_SCREENING_SAMPLES]), 2)[0][:, 1])
    if spacing > _MAX_SPARSENESS * voxel:
        return np.empty((0, 4, 4))
    local = apply_pose(invert_pose(large.frame), large.points)
    local = local[np.abs(local).max(axis=1) <= (np.abs(large.fine).max() + 1) * large.radius]
    points, voxel = voxel_downsample_to(local, settings.max_raw_points, voxel)
    scene, tree = _with_normals(rng.permutation(points) / voxel)
    points, _ = voxel_downsample_to(small.radius * small.fine, settings.locate_points, voxel)
    if len(points) < _NORMAL_NEIGHBOURS:
        return np.empty((0, 4, 4))
    model, _ = _with_normals(rng.permutation(points) / voxel)

    poses, votes = _vote_by_tiles(model, scene, tree, settings)
    poses = invert_pose(poses[np.argsort(-votes, kind="stable")[: settings.locate_screened]])
    poses = poses[np.argsort(-_agreement(model, scene, tree, poses), kind="stable")]
    poses[:, :3, 3] *= voxel
    return large.frame @ poses @ invert_pose(small.frame)


def _with_normals(points: Points) -> tuple[OrientedPoints, KDTree]:
    tree = KDTree(points, balanced_tree=False)
    ranks = range(1, min(_NORMAL_NEIGHBOURS, len(points)) + 1)
    parts = threaded_map(lambda part: tree.query(part, ranks)[1], np.array_split(points, len(points) // 20_000 + 1))
    return OrientedPoints(points, fit_planes(points, np.concatenate(list(parts)))[0]), tree


def _vote_by_tiles(
    model: OrientedPoints, scene: OrientedPoints, tree: KDTree, settings: Settings
) -> tuple[Poses, NDArray[np.float64]]:
    """Poses of the scene onto the model, and their votes. Lengths are in voxels."""
    step = settings.voting_step
    table, reach = PairTable(model, len(model.points), len(model.points), step), DISTANCE_BINS * step
    references = scene.points[: max(tree.n // settings.locate_reference_stride, settings.locate_min_references)]
    tiles, tile_of = np.unique(references // reach, axis=0, return_inverse=True)

    def vote(tile: int) -> tuple[Poses, NDArray[np.float64]]:
        own = np.flatnonzero(tile_of == tile)
        around = tree.query_ball_point((tiles[tile] + 0.5) * reach, 1.5 * reach, p=np.inf, return_sorted=True)
        rows = np.concatenate([own, around])
        return table.vote(OrientedPoints(scene.points[rows], scene.normals[rows]), slice(len(own)), len(rows), peaks=1)

    poses, votes = zip(*threaded_map(vote, range(len(tiles))), strict=True)
    return np.concatenate(poses), np.concatenate(votes)


def _agreement(model: OrientedPoints, scene: OrientedPoints, tree: KDTree, poses: Poses) -> NDArray[np.float64]:
    """How much of the model each pose lays on the scene. Points with a rare normal count for more."""
    points, normals = model.points[:_SCREENING_SAMPLES], model.normals[:_SCREENING_SAMPLES]
    rarity = 1 / np.sqrt(((normals @ normals.T) ** 16).sum(axis=1))
    transposed = poses[:, :3, :3].mT
    distances, rows = tree.query(points @ transposed + poses[:, None, :3, 3], distance_upper_bound=1.5)
    cosines = np.vecdot(normals @ transposed, scene.normals[rows.clip(max=tree.n - 1)])
    return (np.exp(-np.square(distances) / 2) * cosines**4) @ rarity
