"""`alignlab.register`: two clouds in, a pose and a verdict out."""

import logging
from copy import copy
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from alignlab.api.clouds import CloudLike, FilePath, MatrixLike, checked_matrix, mesh_of, name_of, opened
from alignlab.api.models import load_solver
from alignlab.api.picked_pairs import PickedPairs, matched_points
from alignlab.api.ranges import checked_range, within_range
from alignlab.core.checks import positive, whole
from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, apply_pose, make_pose, mean_displacement, nearest_rotation, rms_radius
from alignlab.core.registration import FreeDirection, PoseEstimator, Registrar, Registration
from alignlab.core.threads import threaded_map
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.fields import Fields
from alignlab.io.clouds.rotations import LARGEST_DISTORTION
from alignlab.io.clouds.units import CommonUnit
from alignlab.io.scans.control import ControlTable, read_control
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
    *,
    level: bool = False,
    colour: bool = True,
    range: Any = None,
    control: Any = None,
    correspondences: Any = None,
    config_dir: FilePath | None = None,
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
        level: Whether z is vertical in both clouds. The source then rotates only about it.
        colour: Whether to use the clouds' colours, or else their intensities, where both have them and they agree.
        range: The least and the greatest distance from the scanner of the points that are fitted.
        control: A table's file or a data frame of points picked in both clouds, with the columns point, scan, x, y
            and z. They give the first guess, and the result has each one's residual.
        correspondences: Rows (n, 2) of the source and the target that may be the same point. Most may be wrong.
        config_dir: A folder of your own configs, for a method that is defined there.
    """
    job = RegistrationJob(
        method, refine, init, seed, scale, level=level, colour=colour, range=range, config_dir=config_dir
    )
    clouds = job.prepare(source, "the source"), job.prepare(target, "the target")
    return job.solve(*clouds, None if control is None else read_control(control), correspondences)


@dataclass(frozen=True, eq=False)
class SampledCloud(Cloud):
    """The points to register. Those of a mesh are samples of it, and the mesh comes with them.

    Attributes:
        rows: The points as they were given, with those that are not registered.
        attributes: The `appearance` of the points to register.
    """

    mesh: Mesh | None = None
    name: str = ""
    rows: Points | None = None
    attributes: Fields = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ReusedCloud(SampledCloud):
    """Keeps what the solver has made of the cloud, by the factors that took it to a pair's common unit."""

    prepared: dict[tuple[float, ...], Scan] = field(default_factory=dict)


class RegistrationJob:
    """The steps of `register`, apart, for a caller that also needs the clouds. Settings are checked first."""

    def __init__(
        self,
        method: Method,
        refine: bool,
        init: MatrixLike | None,
        seed: int,
        scale: Scale,
        *,
        level: bool = False,
        colour: bool = True,
        range: Any = None,
        config_dir: FilePath | None = None,
    ) -> None:
        self._limits, self._level, self._colour = checked_range(range), bool(level), bool(colour)
        self.refine, self.seed = refine, whole("the seed", seed, least=0, most=2**63 - 1)
        self._finds_scale = isinstance(scale, str) and scale == "auto"
        self.scale = None if scale is None or self._finds_scale else positive("the scale", scale)
        self._guess = None if init is None else checked_matrix(init, "init")
        self._guess_name = name_of(init, "init")
        solver = solver_of(method, config_dir)
        self._auto = solver if isinstance(solver, AutoRegistrar) else AutoRegistrar()
        self._auto = copy(self._auto) if level else self._auto
        self._solver: Any = self._auto if isinstance(solver, AutoRegistrar) else solver
        if level and isinstance(solver, Registrar) and self._solver is not self._auto:
            raise InputError("level needs a method whose poses auto fits, and this one fits its own")
        if level:
            self._auto.settings = replace(self._auto.settings, level=True)

    def prepare(self, given: CloudLike, name: str, encoding: str | None = None) -> SampledCloud:
        """The points to register, with their colours. `name` stands for anything but a file in messages."""
        with opened(given, name, encoding) as cloud:
            points, attributes = (
                cloud.surface_points(MESH_SAMPLES, self.seed),
                cloud.appearance() if self._colour else {},
            )
            points, attributes = within_range(points, attributes, cloud.viewpoint, self._limits)
            mesh = mesh_of(cloud)
        points, name = checked_cloud(points, name_of(given, name)), name_of(given, name)
        return SampledCloud(
            points,
            crs=cloud.crs,
            scanner_poses=cloud.scanner_poses,
            mesh=mesh,
            name=name,
            rows=cloud.points,
            attributes=attributes,
        )

    def prepare_for_many(self, cloud: SampledCloud) -> ReusedCloud:
        """A result of `prepare`, with the solver's own preparation done once for all the pairs that it is in."""
        reused = ReusedCloud(**vars(replace(cloud, rows=None)))
        self._for_solver(reused, cloud.points, np.ones(3))
        return reused

    @property
    def settings(self) -> tuple[Any, ...]:
        """All but the method that a result depends on, as plain values."""
        guess = self._guess is None or self._guess.tolist()
        return self.refine, self.seed, self.scale, self._finds_scale, guess, self._level, self._colour, self._limits

    @property
    def uses_network(self) -> bool:
        return hasattr(self._solver, "estimate_batch")

    def solve(
        self,
        source: SampledCloud,
        target: SampledCloud,
        control: ControlTable | None = None,
        correspondences: Any = None,
    ) -> Registration:
        """The solver sees prepared clouds in one unit; the result is in their own."""
        if control and self._guess is not None:
            raise InputError("control points give the first guess themselves, so give either them or init")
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

        picked = control and PickedPairs(control, (source.name, target.name), unit)
        guess = picked.pose(self._auto.settings.level) if picked else guess

        sides = (source, moving, unit.source), (target, fixed, unit.target)
        prepared_source, prepared_target = threaded_map(lambda side: self._for_solver(*side), sides)
        clouds = prepared_source, prepared_target
        if correspondences is not None:
            if self._solver is not self._auto or source.rows is None or target.rows is None:
                raise InputError("correspondences are for the method auto")
            in_source, in_target = matched_points(correspondences, source.rows, target.rows)
            matches = in_source * unit.source, in_target * unit.target
            result = self._auto.register(*clouds, refine=self.refine, init=guess, matches=matches, seed=self.seed)
        elif isinstance(self._solver, Registrar):
            result = self._solver.register(*clouds, refine=self.refine, init=guess, seed=self.seed)
        else:
            pose = self._estimate(moving, fixed, guess)
            result = self._auto.refine_and_verify(*clouds, pose, refine=self.refine, seed=self.seed)
        if picked and guess is not None:
            # The picks say which surfaces belong together, so a pose elsewhere is only their competitor.
            sample = moving[:: 1 + len(moving) // 1000]
            if mean_displacement(result.transform, guess, sample) > self._auto.settings.same_place * rms_radius(sample):
                result = self._auto.refine_and_verify(*clouds, guess, refine=self.refine, seed=self.seed)
            result = replace(result, control=picked.residuals(result.transform, result.residual))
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
                scaled,
                viewpoint=scaled_viewpoint(cloud, factors),
                mesh=mesh,
                attributes=cloud.attributes,
                seed=self.seed,
            )
        return kept[key]

    def _estimate(self, source: Points, target: Points, guess: Pose | None) -> Pose:
        if guess is None:
            return self._solver.estimate(source, target, seed=self.seed)
        return self._solver.estimate(apply_pose(guess, source), target, seed=self.seed) @ guess


def solver_of(method: Method, config_dir: FilePath | None) -> Any:
    return load_solver(method, "registration", config_dir) if isinstance(method, str | PathLike) else method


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
