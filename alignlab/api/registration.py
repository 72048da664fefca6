"""`alignlab.register`: two clouds in, a pose and a verdict out."""

import logging
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from alignlab.api.clouds import CloudLike, FilePath, MatrixLike, checked_matrix, mesh_of, name_of, opened
from alignlab.api.models import load_solver
from alignlab.core.checks import positive, whole
from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, apply_pose, make_pose, nearest_rotation
from alignlab.core.registration import FreeDirection, PoseEstimator, Registrar, Registration
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.rotations import LARGEST_DISTORTION
from alignlab.io.clouds.units import CommonUnit
from alignlab.solvers.registration.auto import AutoRegistrar
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.checks import checked_cloud
from alignlab.solvers.registration.geometry.mesh import Mesh

MESH_SAMPLES = 100_000

Method = FilePath | Registrar | PoseEstimator
Scale = float | Literal["auto"] | None

logger = logging.getLogger(__name__)


def register(
    source: CloudLike,
    target: CloudLike,
    method: Method = "auto",
    refine: bool = True,
    init: MatrixLike | None = None,
    seed: int = 0,
    scale: Scale = None,
) -> Registration:
    """Find the pose that puts `source` onto `target`, and say how far to trust it.

    Args:
        source, target: Files; arrays or tensors of shape (n, 3 or more) or (h, w, 3 or more); data frames with columns
            x, y and z; or objects of Open3D or trimesh. Rows that are not finite and no-returns at (0, 0, 0) are
            ignored; a mesh is a surface.
        method: A model's name, a checkpoint, or a solver such as `AutoRegistrar(settings=...)`.
        refine: Whether to finish with fine registration.
        init: A first guess at `transform`, shape (4, 4), or a file that holds one.
        seed: Fixes every random choice.
        scale: Multiplies the source, for clouds in different units. By default it is the ratio of the units that both
            files state, or else 1; `"auto"` finds it from the shapes. The result's matrices include it, so they apply
            to the source as it was given. `init` may include it, or else applies after it.
    """
    job = RegistrationJob(method, refine, init, seed, scale)
    return job.solve(job.prepare(source, "the source"), job.prepare(target, "the target"))


@dataclass(frozen=True, eq=False)
class SampledCloud(Cloud):
    """The points to register. Those of a mesh are samples of it, and the mesh comes with them."""

    mesh: Mesh | None = None


@dataclass(frozen=True, eq=False)
class ReusedCloud(SampledCloud):
    """Keeps what the solver has made of the cloud, by the factors that took it to a pair's common unit."""

    prepared: dict[tuple[float, ...], Scan] = field(default_factory=dict)


class RegistrationJob:
    """The steps of `register`, apart, for a caller that also needs the clouds. Settings are checked first."""

    def __init__(self, method: Method, refine: bool, init: MatrixLike | None, seed: int, scale: Scale) -> None:
        self.refine, self.seed = refine, whole("the seed", seed, least=0, most=2**63 - 1)
        self._finds_scale = isinstance(scale, str) and scale == "auto"
        self.scale = None if scale is None or self._finds_scale else positive("the scale", scale)
        self._guess = None if init is None else checked_matrix(init, "init")
        self._guess_name = name_of(init, "init")
        self._solver: Any = load_solver(method, "registration") if isinstance(method, str | PathLike) else method
        self._auto = self._solver if isinstance(self._solver, AutoRegistrar) else AutoRegistrar()

    def prepare(self, given: CloudLike, name: str, encoding: str | None = None) -> SampledCloud:
        """The points to register, without their fields. `name` stands for anything but a file in messages."""
        with opened(given, name, encoding) as cloud:
            points = cloud.surface_points(MESH_SAMPLES, self.seed)
            mesh = mesh_of(cloud)
        points = checked_cloud(points, name_of(given, name))
        return SampledCloud(points, crs=cloud.crs, scanner_poses=cloud.scanner_poses, mesh=mesh)

    def prepare_for_many(self, cloud: SampledCloud) -> ReusedCloud:
        """A result of `prepare`, with the solver's own preparation done once for all the pairs that it is in."""
        reused = ReusedCloud(**vars(cloud))
        self._for_solver(reused, cloud.points, np.ones(3))
        return reused

    @property
    def settings(self) -> tuple[Any, ...]:
        """All but the method that a result depends on, as plain values."""
        return self.refine, self.seed, self.scale, self._finds_scale, self._guess is None or self._guess.tolist()

    @property
    def uses_network(self) -> bool:
        return hasattr(self._solver, "estimate_batch")

    def solve(self, source: SampledCloud, target: SampledCloud) -> Registration:
        """The solver sees prepared clouds in one unit; the result is in their own."""
        logger.info("registering %s points onto %s", f"{len(source.points):,}", f"{len(target.points):,}")
        unit = CommonUnit.of(source, target, self.scale)
        guess = self._guess
        if self._finds_scale:
            unit, guess = self._with_found_scale(source, target, unit)
        moving, fixed = (
            scaled_points(source.points, unit.source, "source"),
            scaled_points(target.points, unit.target, "target"),
        )
        guess = None if guess is None else made_rigid(in_one_unit(guess, unit, self._guess_name), moving)

        clouds = self._for_solver(source, moving, unit.source), self._for_solver(target, fixed, unit.target)
        if isinstance(self._solver, Registrar):
            result = self._solver.register(*clouds, refine=self.refine, init=guess, seed=self.seed)
        else:
            pose = self._estimate(moving, fixed, guess)
            result = self._auto.refine_and_verify(*clouds, pose, refine=self.refine, seed=self.seed)
        alternatives = tuple(map(unit.to_files, result.alternatives))
        scale = float(unit.source[0])
        free = tuple(_in_file_units(direction, unit) for direction in result.free_directions)
        transform = unit.to_files(result.transform)
        return replace(result, transform=transform, alternatives=alternatives, free_directions=free, scale=scale)

    def _with_found_scale(
        self, source: SampledCloud, target: SampledCloud, unit: CommonUnit
    ) -> tuple[CommonUnit, Pose | None]:
        """The units in which the clouds fit best, and the first guess rescaled to them about the source's centre."""
        clouds = (
            self._scan(cloud, scaled_points(cloud.points, factors, role), factors)
            for cloud, factors, role in ((source, unit.source, "source"), (target, unit.target, "target"))
        )
        guessed = 1.0 if self._guess is None else float(np.cbrt(np.linalg.det(unit.from_files(self._guess))))
        factor = self._auto.estimate_scale(*clouds, first=guessed)
        if self._guess is None:
            return CommonUnit(factor * unit.source, unit.target), None
        change, centre = factor / guessed, np.median(source.points, axis=0)
        return CommonUnit(factor * unit.source, unit.target), self._guess @ make_pose(
            change * np.eye(3), (1 - change) * centre
        )

    def _for_solver(self, cloud: SampledCloud, scaled: Points, factors: NDArray[np.float64]) -> Any:
        """A `Scan` for `auto`, which also verifies the poses of estimators. A user's own registrar gets the points."""
        if isinstance(self._solver, Registrar) and self._solver is not self._auto:
            return scaled
        return self._scan(cloud, scaled, factors)

    def _scan(self, cloud: SampledCloud, scaled: Points, factors: NDArray[np.float64]) -> Scan:
        kept = cloud.prepared if isinstance(cloud, ReusedCloud) else {}
        if (key := tuple(factors)) not in kept:
            mesh = cloud.mesh and cloud.mesh._replace(vertices=cloud.mesh.vertices * factors)
            kept[key] = self._auto.prepare(
                scaled, viewpoint=scaled_viewpoint(cloud, factors), mesh=mesh, seed=self.seed
            )
        return kept[key]

    def _estimate(self, source: Points, target: Points, guess: Pose | None) -> Pose:
        if guess is None:
            return self._solver.estimate(source, target, seed=self.seed)
        return self._solver.estimate(apply_pose(guess, source), target, seed=self.seed) @ guess


def scaled_viewpoint(cloud: Cloud, factors: NDArray[np.float64]) -> Points | None:
    return None if cloud.viewpoint is None else cloud.viewpoint * factors


def _in_file_units(direction: FreeDirection, unit: CommonUnit) -> FreeDirection:
    axis = direction.axis / unit.target
    return FreeDirection(
        direction.kind, tuple((axis / np.linalg.norm(axis)).tolist()), tuple((direction.point / unit.target).tolist())
    )


def scaled_points(points: Points, factors: NDArray[np.float64], role: str) -> Points:
    with np.errstate(over="ignore"):
        return points if (factors == 1).all() else checked_cloud(points * factors, f"the scaled {role}")


def in_one_unit(guess: Pose, unit: CommonUnit, name: str) -> Pose:
    """The first guess in the common unit, rigid but for rounding. It may include the change of units, or follow it."""

    def stretches(pose: Pose) -> NDArray[np.floating]:
        return np.linalg.svd(pose[:3, :3], compute_uv=False)

    readings = (unit.from_files(guess), make_pose(guess[:3, :3], guess[:3, 3] * unit.target))
    pose = min(readings, key=lambda reading: np.abs(stretches(reading) - 1).max())
    if np.abs(stretches(pose) - 1).max() > LARGEST_DISTORTION:
        most, _, least = stretches(guess)
        raise InputError(
            f"{name} is not a rigid pose: it stretches by {least:.4g} to {most:.4g}, "
            f"and the scale is {unit.source[0]:g}"
        )
    return pose


def made_rigid(guess: Pose, source: Points) -> Pose:
    """Mended about the cloud's centre: about the origin, the same small change moves map coordinates by metres."""
    centre = np.median(source[:: max(1, len(source) // 10_000)], axis=0)
    rotation = nearest_rotation(guess[:3, :3])
    return make_pose(rotation, apply_pose(guess, centre) - rotation @ centre)
