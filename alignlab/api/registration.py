"""`alignlab.register`: two clouds in, a pose and a verdict out."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from alignlab.api.models import load_solver
from alignlab.core.checks import positive, whole
from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, apply_pose, make_pose, nearest_rotation
from alignlab.core.registration import Registrar, Registration
from alignlab.io.clouds import Cloud, read_cloud
from alignlab.io.clouds.matrices import read_matrix
from alignlab.io.text import naming
from alignlab.solvers.registration.geometry.checks import checked_cloud

FilePath = str | PathLike[str]

MESH_SAMPLES = 100_000
# Lets through a rotation that was typed with two decimals.
_LARGEST_DISTORTION = 0.02

logger = logging.getLogger(__name__)


def register(
    source: ArrayLike | FilePath,
    target: ArrayLike | FilePath,
    method: FilePath = "auto",
    refine: bool = True,
    init: ArrayLike | FilePath | None = None,
    seed: int = 0,
    scale: float = 1.0,
) -> Registration:
    """Find the pose that puts `source` onto `target`, and say how far to trust it.

    Args:
        source, target: Points, shape (n, 3), or files. Rows that are not finite are ignored; a mesh is sampled by area.
        method: A model's name, or a checkpoint.
        refine: Whether to finish with fine registration.
        init: A first guess at `transform`, shape (4, 4), or a file that holds one.
        seed: Fixes every random choice.
        scale: Multiplies the source, for clouds in different units. The result's matrices include it, so they apply to
            the source as it was given. `init` may include it, or else applies after it.
    """
    job = RegistrationJob(method, refine, init, seed, scale)
    return job.solve(job.points(source, "the source"), job.points(target, "the target"))


class RegistrationJob:
    """The steps of `register`, apart, for a caller that also needs the clouds. Settings are checked first."""

    def __init__(
        self, method: FilePath, refine: bool, init: ArrayLike | FilePath | None, seed: int, scale: float
    ) -> None:
        whole("the seed", seed, least=0, most=2**63 - 1)
        positive("the scale", scale)
        self.refine, self.seed, self.scale = refine, int(seed), float(scale)
        self._guess = None if init is None else _checked_guess(init, self.scale)
        self._solver = load_solver(method, "registration")

    def read(self, path: FilePath) -> Cloud:
        logger.info("reading %s", path)
        return read_cloud(path)

    def points(self, given: Cloud | ArrayLike | FilePath, name: str) -> Points:
        """The points to register. `name` stands for a cloud or an array in messages."""
        if isinstance(given, str | PathLike):
            return self.points(self.read(given), str(given))
        if isinstance(given, Cloud):
            with naming(name):
                given = given.surface_points(MESH_SAMPLES, self.seed)
        return checked_cloud(given, name)

    def solve(self, source: Points, target: Points) -> Registration:
        logger.info("registering %s points onto %s", f"{len(source):,}", f"{len(target):,}")
        if self.scale != 1:
            with np.errstate(over="ignore"):
                source = checked_cloud(source * self.scale, "the scaled source")
        guess = None if self._guess is None else _made_rigid(self._guess, source)
        if isinstance(self._solver, Registrar):
            result = self._solver.register(source, target, refine=self.refine, init=guess, seed=self.seed)
        else:
            result = self._estimate(source, target, guess)
        scaling = np.diag([self.scale, self.scale, self.scale, 1.0])
        alternatives = tuple(pose @ scaling for pose in result.alternatives)
        return replace(result, transform=result.transform @ scaling, alternatives=alternatives)

    def _estimate(self, source: Points, target: Points, guess: Pose | None) -> Registration:
        from alignlab.solvers.registration import refine_and_verify

        if guess is None:
            pose = self._solver.estimate(source, target, seed=self.seed)
        else:
            pose = self._solver.estimate(apply_pose(guess, source), target, seed=self.seed) @ guess
        return refine_and_verify(source, target, pose, refine=self.refine, seed=self.seed)


def _checked_guess(init: ArrayLike | FilePath, scale: float) -> Pose:
    """The first guess as a pose of the scaled source, rigid but for rounding."""
    name = "init"
    if isinstance(init, str | PathLike):
        name, init = str(init), read_matrix(Path(init))
    try:
        guess = np.array(init, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a 4 x 4 matrix of numbers") from error
    if guess.shape != (4, 4) or not np.isfinite(guess).all():
        raise InputError(f"{name} must be a 4 x 4 matrix of finite numbers")
    if not np.allclose(guess[3], [0, 0, 0, 1], atol=1e-6):
        raise InputError(f"{name} must end with the row 0 0 0 1; is it transposed?")
    stretches = np.linalg.svd(guess[:3, :3], compute_uv=False)
    included = min((1, scale), key=lambda factor: np.abs(stretches / factor - 1).max())
    if np.abs(stretches / included - 1).max() > _LARGEST_DISTORTION:
        raise InputError(
            f"{name} is not a rigid pose: it stretches by {stretches[-1]:.4g} to {stretches[0]:.4g}, "
            f"and the scale is {scale:g}"
        )
    guess[:3, :3] /= included
    if np.linalg.det(guess[:3, :3]) < 0:
        raise InputError(f"{name} is a mirror image, not a rotation")
    return guess


def _made_rigid(guess: Pose, source: Points) -> Pose:
    """Mended about the cloud's centre: about the origin, the same small change moves map coordinates by metres."""
    centre = np.median(source[:: max(1, len(source) // 10_000)], axis=0)
    rotation = nearest_rotation(guess[:3, :3])
    return make_pose(rotation, apply_pose(guess, centre) - rotation @ centre)
