"""`register` and `merge` on real scans, plain and with each option. Errors are in millimetres."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import alignlab
from alignlab.core.poses import Pose, apply_pose, invert_pose
from alignlab.io.clouds import Cloud
from benchmarks.experiments import data_folder
from benchmarks.speed.job import Case, Job
from benchmarks.speed.registration import model_errors, pose_errors

_MATCHES, _RIGHT_MATCHES = 5000, 250
_CONTROL_POINTS = 4
_RANGE = "2,40"

# The keywords of our function, and the same as words of the command; None where the command has no such option.
Options = tuple[dict[str, Any], Sequence[object] | None]
# From the case's folder, its clouds, and their poses in a common frame.
Option = Callable[[Path, list[Cloud], list[Pose]], Options]


@dataclass(frozen=True)
class Series:
    """Scans with reference poses. `pair` is a source and its target, and an error over `limit` metres is wrong."""

    folder: str
    text: str
    pair: tuple[str, str]
    limit: float

    def written(self, folder: Path, names: Sequence[str] | slice) -> tuple[list[Path], list[Cloud], list[Pose]]:
        """As PLY files, which the peer reads too."""
        origin = data_folder(self.folder)
        poses = json.loads((origin / "poses.json").read_text(encoding="utf-8"))
        names = sorted(poses)[names] if isinstance(names, slice) else names
        files = [folder / f"scan{number:03}.ply" for number in range(len(names))]
        clouds = [Cloud(cloud.points, cloud.fields) for cloud in (alignlab.read_cloud(origin / name) for name in names)]
        for file, cloud in zip(files, clouds, strict=True):
            alignlab.write_cloud(file, cloud)
        return files, clouds, [np.array(poses[name]) for name in names]

    def described(self, clouds: list[Cloud]) -> str:
        return f"{len(clouds)} {self.text}, {sum(len(cloud.points) for cloud in clouds):,} points"


_FACADE = Series("surveys/eth_facade", "laser scans of a facade", ("s2.laz", "s0.laz"), 0.5)
_SWEEPS = Series("surveys/nclt", "LiDAR sweeps", ("s024.laz", "s000.laz"), 2.0)
_RGBD = Series("field/tum_fr1_rpy", "coloured depth frames", ("f408.laz", "f019.laz"), 0.2)


def _pair(series: Series, option: Option, folder: Path, _: int) -> Case:
    files, clouds, poses = series.written(folder, series.pair)
    keywords, words = option(folder, clouds, poses)
    points = [cloud.points for cloud in clouds]
    accuracy = partial(pose_errors, points[:1], [invert_pose(poses[1]) @ poses[0]], limit=series.limit)
    command = [] if words is None else ["register", *files, "-o", folder / "moved.ply", *words]
    return Case(series.described(clouds), tuple(points), accuracy, command, (*clouds, keywords))


def _model(series: Series, option: Option, folder: Path, count: int) -> Case:
    files, clouds, poses = series.written(folder, slice(count))
    keywords, words = option(folder, clouds, poses)
    points = [cloud.points for cloud in clouds]
    accuracy = partial(model_errors, points, poses, limit=series.limit)
    command = ["merge", *files, "-o", keywords.get("output", folder / "model.ply"), *(words or ())]
    return Case(series.described(clouds), (points,), accuracy, command, (clouds, keywords))


def _fixed(*words: str, **keywords: Any) -> Option:
    return lambda *_: (keywords, words)


def _right_matches(clouds: list[Cloud], poses: list[Pose], count: int) -> Any:
    """Rows (count, 2) of the source and the target, drawn from the tenth of the source that is nearest the target."""
    source, target = (apply_pose(pose, cloud.points) for cloud, pose in zip(clouds, poses, strict=True))
    distances, nearest = KDTree(target).query(source)
    rows = np.random.default_rng(0).choice(distances.argsort()[: len(source) // 10], count, replace=False)
    return np.column_stack([rows, nearest[rows]])


def _control(folder: Path, clouds: list[Cloud], poses: list[Pose]) -> Options:
    picks = [
        (f"P{number}", scan, *cloud.points[row])
        for scan, cloud, rows in zip(
            ("source", "target"), clouds, _right_matches(clouds, poses, _CONTROL_POINTS).T, strict=True
        )
        for number, row in enumerate(rows)
    ]
    pd.DataFrame(picks, columns=["point", "scan", *"xyz"]).to_csv(file := folder / "control.csv", index=False)
    return {"control": file}, ["--control", file]


def _correspondences(_: Path, clouds: list[Cloud], poses: list[Pose]) -> Options:
    rng = np.random.default_rng(1)
    wrong = rng.integers([len(cloud.points) for cloud in clouds], size=(_MATCHES - _RIGHT_MATCHES, 2))
    return {"correspondences": rng.permutation(np.vstack([_right_matches(clouds, poses, _RIGHT_MATCHES), wrong]))}, None


def _to_e57(folder: Path, *_: Any) -> Options:
    return {"output": folder / "model.e57"}, []


def _job(name: str, title: str, series: Series, option: Option | None = None, merged: int = 0) -> Job:
    """With no option, it runs beside the peer. `merged` is the number of scans, for a job of `merge`."""
    case = partial(_model if merged else _pair, series, option or _fixed())
    peer = ("", "") if option else ("Open3D", "open3d_jobs")
    return Job(name, title, case, (merged or 2,), *peer, calls="merge" if merged else "register")


_LEVEL = _fixed("--level", level=True)
JOBS = [
    _job("facade", "`register`", _FACADE),
    _job("facade_level", "`register --level`", _FACADE, _LEVEL),
    _job("facade_control", "`register --control`", _FACADE, _control),
    _job("facade_correspondences", "`register(correspondences=)`", _FACADE, _correspondences),
    _job("sweeps", "`register`", _SWEEPS),
    _job("sweeps_range", f"`register --range {_RANGE}`", _SWEEPS, _fixed("--range", _RANGE, range=_RANGE)),
    _job("rgbd", "`register`", _RGBD),
    _job("rgbd_no_colour", "`register --no-colour`", _RGBD, _fixed("--no-colour", colour=False)),
    _job("merge_facade", "`merge`", _FACADE, merged=7),
    _job("merge_facade_level", "`merge --level`", _FACADE, _LEVEL, merged=7),
    _job("merge_facade_e57", "`merge -o model.e57`", _FACADE, _to_e57, merged=7),
    _job("merge_sweeps", "`merge`", _SWEEPS, merged=20),
]
