"""Finding a small cloud in a far larger one, at the small one's resolution.

Here the small cloud's pairs fill the hash table, and reference points all over the large cloud vote, a tile at a
time. The best places are then cut out and searched as ordinary pairs.
"""

import logging

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.ppf import DISTANCE_BINS, OrientedPoints, PairTable
from alignlab.solvers.registration.auto.preprocess import Pair, PreparedCloud, sizes_differ_widely
from alignlab.solvers.registration.auto.search import search_poses
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.verdict import Rival
from alignlab.solvers.registration.geometry.checks import checked_cloud
from alignlab.solvers.registration.geometry.downsample import voxel_downsample_to
from alignlab.solvers.registration.geometry.normals import fit_planes

log = logging.getLogger(__name__)

_NORMAL_NEIGHBOURS = 9
_SCREENING_SAMPLES = 150
# The large cloud must have a point for about every so many voxels, or the small one would fall between its points.
_MAX_SPARSENESS = 3.0
_POSES_PER_PLACE = 40


def cropped_pair(source: PreparedCloud, target: PreparedCloud, pose: Pose) -> Pair | None:
    """The pair, with a far larger cloud cropped to where an input pose puts the smaller; None if nothing is there."""
    if not sizes_differ_widely(source, target):
        return Pair(source, target)
    small, large, motion = (
        (source, target, pose) if source.radius < target.radius else (target, source, invert_pose(pose))
    )
    rows = large.tree.query_ball_point(apply_pose(motion, small.frame[:3, 3]), SETTINGS.crop_radius * small.radius)
    try:
        crop = PreparedCloud(checked_cloud(large.raw[rows], "the crop"), large.seed, large.viewpoint)
    except InputError:
        return None
    return Pair(source, crop) if large is target else Pair(crop, target)


def search_places(source: PreparedCloud, target: PreparedCloud, estimates: list[Pose]) -> list[HypothesisSet]:
    """The hypotheses at each of the places where the smaller cloud most likely lies in the larger.

    Args:
        estimates: Input poses, whose places are searched first.
    """
    log.info("looking for the small cloud in the large one")
    small, large = sorted((source, target), key=lambda cloud: cloud.radius)
    given = np.reshape(estimates, (-1, 4, 4))
    poses = np.concatenate([given if small is source else invert_pose(given), _located_poses(small, large)])
    centres = poses[:, :3, :3] @ small.frame[:3, 3] + poses[:, :3, 3]
    poses = poses if small is source else invert_pose(poses)
    places, is_open = [], np.ones(len(poses), dtype=bool)
    for _ in range(SETTINGS.locate_places):
        if not is_open.any():
            break
        is_near = is_open & (np.linalg.norm(centres - centres[is_open.argmax()], axis=1) < small.radius)
        is_open &= ~is_near
        if pair := cropped_pair(source, target, poses[is_near.argmax()]):
            places.append(hypotheses := HypothesisSet(pair))
            nearby = np.array([pair.to_working(pose) for pose in poses[is_near][:_POSES_PER_PLACE]])
            hypotheses.add_coarse(nearby, screened=_POSES_PER_PLACE, verified=SETTINGS.ppf_levels[0].verified)
            search_poses(hypotheses, quick=True)
    return places


def best_place(places: list[HypothesisSet]) -> tuple[HypothesisSet, list[Rival]]:
    """The place with the best pose, and the different answers that the other places offer."""
    best, *others = sorted(places, key=lambda place: -place.log_odds(place.members).max())
    rivals = [(place.pair.to_input(place.best().pose), place.log_odds(place.members).max()) for place in others]
    # Crops overlap, so one pose may be found in several.
    poses = [each.pose for each in best.answers()] + [best.pair.to_working(pose) for pose, _ in rivals]
    known = len(poses) - len(rivals)
    return best, [
        rivals[row - known] for row in best.pair.metric.distinct(np.array(poses), SETTINGS.same_pose) if row >= known
    ]


def _located_poses(small: PreparedCloud, large: PreparedCloud) -> Poses:
    """Rough poses of the small cloud onto the large one, between their input coordinates, best first."""
    rng = np.random.default_rng(small.seed)
    _, voxel = voxel_downsample_to(small.fine, SETTINGS.locate_points, small.voxel * small.radius)
    spacing = np.median(large.tree.query(large.subsample[:_SCREENING_SAMPLES], 2)[0][:, 1])
    if spacing > _MAX_SPARSENESS * voxel:
        return np.empty((0, 4, 4))
    local = apply_pose(invert_pose(large.frame), large.raw)
    local = local[np.abs(local).max(axis=1) <= np.abs(large.fine).max() + large.radius]
    points, voxel = voxel_downsample_to(local, SETTINGS.locate_max_points, voxel)
    scene, tree = _with_normals(rng.permutation(points) / voxel)
    model, _ = _with_normals(rng.permutation(voxel_downsample_to(small.fine, SETTINGS.locate_points, voxel)[0]) / voxel)
    if len(model.points) < _NORMAL_NEIGHBOURS:
        return np.empty((0, 4, 4))

    poses, votes = _vote_by_tiles(model, scene, tree)
    poses = invert_pose(poses[np.argsort(-votes, kind="stable")[: SETTINGS.locate_screened]])
    poses = poses[np.argsort(-_agreement(model, scene, tree, poses), kind="stable")]
    poses[:, :3, 3] *= voxel
    return large.frame @ poses @ invert_pose(small.frame)


def _with_normals(points: Points) -> tuple[OrientedPoints, KDTree]:
    tree = KDTree(points, balanced_tree=False)
    ranks = range(1, min(_NORMAL_NEIGHBOURS, len(points)) + 1)
    parts = threaded_map(lambda part: tree.query(part, ranks)[1], np.array_split(points, len(points) // 20_000 + 1))
    return OrientedPoints(points, fit_planes(points, np.concatenate(list(parts)))[0]), tree


def _vote_by_tiles(model: OrientedPoints, scene: OrientedPoints, tree: KDTree) -> tuple[Poses, NDArray[np.float64]]:
    """Poses of the scene onto the model, and their votes. Lengths are in voxels."""
    step = SETTINGS.ppf_distance_step
    table, reach = PairTable(model, len(model.points), len(model.points), step), DISTANCE_BINS * step
    references = scene.points[: max(tree.n // SETTINGS.locate_reference_stride, SETTINGS.locate_min_references)]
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
    turned = poses[:, :3, :3].mT
    distances, rows = tree.query(points @ turned + poses[:, None, :3, 3], distance_upper_bound=1.5)
    cosines = np.vecdot(normals @ turned, scene.normals[rows.clip(max=tree.n - 1)])
    return (np.exp(-np.square(distances) / 2) * cosines**4) @ rarity
