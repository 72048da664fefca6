"""One scan of a bracket with 2 mm walls, put onto its model by every way in which a user can reach the pipeline."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

import alignlab
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.lightning_modules.registration.rows import score_pair
from alignlab.solvers.registration import AutoRegistrar, refine_and_verify
from benchmarks import parts
from benchmarks.harness import Row, Settings


@dataclass(frozen=True)
class Bracket:
    """`pose` puts the scan onto the mesh, of which `cloud` is a dense sample."""

    scan: Points
    mesh: parts.Mesh
    cloud: Points
    pose: Pose

    def error(self, pose: Pose) -> float:
        """Of the worst point, in millimetres."""
        return float(np.linalg.norm(apply_pose(pose - self.pose, self.scan), axis=1).max())


def thin_bracket(rays: int = 240, model_points: int = 300_000) -> Bracket:
    rng = np.random.default_rng(2)
    mesh = parts.bracket(rng, thickness=2.0)
    points, pose = parts.scan(mesh, rng, rays), parts.random_pose(rng)
    return Bracket(apply_pose(invert_pose(pose), points), mesh, mesh_cloud(*mesh).surface_points(model_points), pose)


def _from_another_method(bracket: Bracket) -> Pose:
    rough = make_pose(np.eye(3), np.array([2.0, -2.0, 2.0])) @ bracket.pose
    return refine_and_verify(bracket.scan, bracket.cloud, rough, refine=True).transform


def _in_an_experiment(bracket: Bracket) -> Pose:
    problem = {"name": "", "source": bracket.scan, "target": bracket.cloud, "pose": bracket.pose, "tolerance": 0.1}
    return np.array(json.loads(score_pair(AutoRegistrar(), problem, refine=True, seed=0)["transform"]))


DOORS: dict[str, Callable[[Bracket], Pose]] = {
    "`alignlab.register`, onto the mesh": lambda each: alignlab.register(each.scan, mesh_cloud(*each.mesh)).transform,
    "`alignlab.register`": lambda each: alignlab.register(each.scan, each.cloud).transform,
    "`AutoRegistrar().register`": lambda each: AutoRegistrar().register(each.scan, each.cloud).transform,
    "`refine_and_verify`, from 3.5 mm off": _from_another_method,
    "An experiment's scoring": _in_an_experiment,
    "`alignlab.merge`": lambda each: alignlab.merge([each.cloud, each.scan], progress=False).poses[1],
}


def doors(settings: Settings) -> Iterator[Row]:
    bracket = thin_bracket(*settings.pick((), smoke=(80, 20_000)))
    for name, door in settings.few(DOORS.items()):
        yield {"Through": name, "Error of the worst point, mm": f"{bracket.error(door(bracket)):.3f}"}
