"""The jobs on point clouds. Their object is a lumpy ball of radius about 1, and lengths are in thousandths of that."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import alignlab
from alignlab.core.number_text import figure_text
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.io.wording import counted
from benchmarks.speed.job import Case, Job

_NOISE = 0.002
# A pose is right if it moves the points less than this from where they belong, as a root mean square.
_RIGHT = 0.05
_PAIR_POINTS = 10_000
_MERGED_SCANS = 6


def _on_ball(directions: Points) -> Points:
    waves = np.random.default_rng(0).normal(0, 3, (24, 4))
    return directions * (1 + 0.03 * sum(np.sin(directions @ wave[:3] + wave[3]) for wave in waves))[:, None]


def _directions(count: int, rng: np.random.Generator, least_height: float = -1) -> Points:
    """Uniform over the part of the sphere above that height."""
    heights, angles = rng.uniform(least_height, 1, count), rng.uniform(0, 2 * np.pi, count)
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])


def _scans(folder: Path, count: int, size: int) -> tuple[list[Path], list[Points], list[Pose]]:
    """Halves of the ball, each 60 degrees further round it and in a random pose; and the poses that put them back."""
    rng, scans, poses = np.random.default_rng(1), [], []
    for number in range(count):
        side = Rotation.from_euler("xz", [60 * number, 17 * (number // 6)], degrees=True)
        points = _on_ball(side.apply(_directions(size, rng, 0))) + rng.normal(0, _NOISE, (size, 3))
        poses.append(make_pose(Rotation.random(rng=rng).as_matrix(), rng.normal(size=3)))
        scans.append(apply_pose(invert_pose(poses[-1]), points))
        alignlab.write_cloud(folder / f"scan{number:03}.ply", scans[-1])
    return sorted(folder.glob("scan*.ply")), scans, poses


def pose_errors(scans: list[Points], truths: list[Pose], found: Any, limit: float = _RIGHT) -> str:
    errors = []
    for points, truth, pose in zip(scans, truths, found, strict=True):
        errors.append(np.sqrt(3 * np.mean((apply_pose(pose, points) - apply_pose(truth, points)) ** 2)))
    wrong = sum(not error < limit for error in errors)
    return f"off by {figure_text(1000 * np.median(errors), digits=2)}" + f"; {wrong} wrong" * bool(wrong)


def model_errors(scans: list[Points], truths: list[Pose], found: Any, limit: float = _RIGHT) -> str:
    """With the first scan in its true place."""
    return pose_errors(scans[1:], truths[1:], truths[0] @ invert_pose(found[0]) @ np.asarray(found[1:]), limit)


def _onto_next(poses: list[Pose]) -> list[Pose]:
    return [invert_pose(following) @ pose for pose, following in pairwise(poses)]


def register(folder: Path, size: int) -> Case:
    files, scans, poses = _scans(folder, 2, size)
    accuracy = partial(pose_errors, scans[:1], _onto_next(poses))
    return Case(f"2 x {size:,} points", tuple(scans), accuracy, ["register", *files, "-o", folder / "moved.ply"])


def register_pairs(folder: Path, count: int) -> Case:
    files, scans, poses = _scans(folder, count + 1, _PAIR_POINTS)
    (folder / "pairs.csv").write_text("source,target\n" + "".join(f"{a.name},{b.name}\n" for a, b in pairwise(files)))
    command = ["register", "--pairs", folder / "pairs.csv", "-o", folder / "poses.csv"]
    accuracy = partial(pose_errors, scans[:-1], _onto_next(poses))
    return Case(f"{counted(count, 'pair')} of {_PAIR_POINTS:,} points", (list(pairwise(scans)),), accuracy, command)


def merge(folder: Path, size: int) -> Case:
    files, scans, poses = _scans(folder, _MERGED_SCANS if size > _PAIR_POINTS else 3, size)
    accuracy = partial(model_errors, scans, poses)
    return Case(f"{len(scans)} x {size:,} points", (scans,), accuracy, ["merge", *files, "-o", folder / "model.ply"])


def compare(folder: Path, size: int) -> Case:
    """Each point is a known distance off the middle of a triangle, along its normal."""
    rng = np.random.default_rng(2)
    count = size // 10
    heights, angles = np.linspace(-1, 1, count + 2)[1:-1], np.pi * (3 - 5**0.5) * np.arange(count)
    directions = np.column_stack([*(np.sqrt(1 - heights**2) * [np.cos(angles), np.sin(angles)]), heights])
    vertices, faces = _on_ball(directions), ConvexHull(directions).simplices
    faces = np.where(np.linalg.det(vertices[faces])[:, None] > 0, faces, faces[:, ::-1])
    corners, offsets = vertices[faces[rng.integers(len(faces), size=size)]], rng.normal(0, _NOISE / 10, size)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    points = np.einsum("nc,ncd->nd", rng.dirichlet([20] * 3, size), corners)
    points += normals * (offsets / np.linalg.norm(normals, axis=1))[:, None]
    alignlab.write_cloud(scan := folder / "scan.ply", points)
    alignlab.write_cloud(mesh := folder / "mesh.ply", mesh_cloud(vertices, faces))

    def accuracy(distances: Any) -> str:
        return f"{np.mean(np.abs(distances - offsets) < 1e-6):.1%} exact"

    command = ["compare", scan, mesh, "-o", folder / "distances.ply"]
    return Case(f"{size:,} points, {len(faces):,} triangles", (scan, mesh), accuracy, command)


JOBS = [
    Job("register", "`register`", register, (2000, 200_000, 2_000_000), "Open3D", "open3d_jobs", "register"),
    Job("register_pairs", "`register --pairs`", register_pairs, (1, 5, 50), "Open3D", "open3d_jobs", "register"),
    Job("merge", "`merge`", merge, (2000, 20_000, 200_000), "Open3D", "open3d_jobs", "merge"),
    Job("compare", "`compare`", compare, (2000, 100_000, 1_000_000), "Open3D", "open3d_jobs"),
]
