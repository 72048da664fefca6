"""Method `auto`: global registration without parameters, by hypothesise and verify. pipeline.py runs the stages.

    preprocess   scan.py and level.py; problem.py pairs two scans
    propose      start.py, then search.py, which draws on propose.py, ppf.py, height_maps.py and texture_matches.py;
                 locate.py for a small cloud
    verify       hypotheses.py, by the verifier in learned/; diagnose.py and scale.py explain a poor fit
    refine       refine.py and stable_part.py, by surface_fit.py; or exact/, against a mesh or thin walls
    stations     stations/ replaces the last three for two laser stations, on detail.py and raw_pair.py
    verdict      verdict.py

settings.py names the stages that can be left out, and holds the constants.
"""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose
from alignlab.core.registration import PoseEstimator, Registration
from alignlab.core.settings import with_overrides
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto import pipeline
from alignlab.solvers.registration.auto.exact import scale_on_surface, with_exact_surface
from alignlab.solvers.registration.auto.problem import Problem, ProblemResidual
from alignlab.solvers.registration.auto.scale import estimate_scale
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.auto.settings import Settings
from alignlab.solvers.registration.auto.start import Origin, Start, with_matches
from alignlab.solvers.registration.geometry.checks import checked_cloud
from alignlab.solvers.registration.geometry.mesh import Mesh
from alignlab.solvers.registration.geometry.texture import Paint
from alignlab.solvers.registration.geometry.visibility import fits_viewpoint

log = logging.getLogger(__name__)


class AutoRegistrar:
    """Finds the rigid pose between two clouds from any start and in any unit, and says whether it can be trusted.

    Poses are proposed from principal axes and by point-pair-feature voting (Drost et al. 2010), and optimised by
    robust point-to-plane ICP. A small learned model gives each the chance that it is right, from where the
    surfaces agree and conflict, what each scanner saw to be empty, and how firmly the overlap fixes the pose. Against a
    mesh or thin walls, exact distances decide instead.

    Args:
        proposers: Further methods, such as a network, whose poses are verified with the rest. Each may give several.
        residuals: Further terms for the fits of the pose.
        settings: By name, those that differ from `Settings`.
    """

    def __init__(
        self,
        proposers: Sequence[PoseEstimator] = (),
        residuals: Sequence[ProblemResidual] = (),
        settings: Settings | Mapping[str, Any] | None = None,
    ) -> None:
        self.proposers, self.residuals = tuple(proposers), tuple(residuals)
        self.settings = with_overrides(Settings(), settings)

    def prepare(
        self,
        cloud: Points | Scan,
        *,
        viewpoint: Points | None = None,
        mesh: Mesh | None = None,
        attributes: Mapping[str, NDArray[Any]] | None = None,
        seed: int = 0,
        name: str = "the cloud",
    ) -> Scan:
        """The work that depends on one cloud alone, for a cloud that takes part in many pairs.

        With the same seed, `register` gives the same result for the prepared cloud as for its points.

        Args:
            viewpoint: Where the scanner stood, shape (3,). If it is not given or does not fit, it is estimated.
            mesh: The mesh that the points were sampled from, evenly by area.
            attributes: Values (n,) or (n, k) of each point, such as `colour` and `intensity`, in order of preference.
                The first that both clouds of a pair have is used, where it agrees between them.
            name: What to call the cloud if it is refused.
        """
        if isinstance(cloud, Scan):
            return cloud
        points = checked_cloud(cloud, name)
        is_known = viewpoint is not None and fits_viewpoint(points, viewpoint)
        paint = None
        if attributes:
            if any(len(values) != len(cloud) for values in attributes.values()):
                raise InputError(f"the attributes of {name} must have a row for each of its points")
            paint = Paint.of(np.asarray(cloud), attributes, self.settings.painted_points, np.random.default_rng(seed))
        return Scan(points, self.settings, seed, viewpoint if is_known else None, mesh, paint)

    def register(
        self,
        source: Points | Scan,
        target: Points | Scan,
        *,
        refine: bool = True,
        init: Pose | None = None,
        matches: tuple[Points, Points] | None = None,
        seed: int = 0,
    ) -> Registration:
        """The pose (4, 4) that puts `source` (n, 3) onto `target` (m, 3), with its verdict and any alternatives.

        Args:
            refine: Whether to end with fine registration. A pose that has `failed` is never refined.
            init: An initial guess, the identity by default. If it fits, it is kept unless another pose is better.
            matches: Points (n, 3) of the source, and those of the target that they may be. Most may be wrong.
            seed: Fixes every random choice.
        """
        problem = self._problem(source, target, seed)
        start = Start(np.eye(4), Origin.AS_STORED) if init is None else Start(np.array(init, float), Origin.GUESS)
        estimates = pipeline.estimates_of(self.proposers, problem)
        if matches is not None:
            start, estimates = with_matches(problem, *matches, start, estimates)
        return pipeline.register(problem, start, estimates, refine=refine)

    def refine_and_verify(
        self, source: Points | Scan, target: Points | Scan, pose: Pose, *, refine: bool, seed: int = 0
    ) -> Registration:
        """Give another method's pose (4, 4) the verdict that `register` would.

        Other poses are searched for, but only as competitors: if one fits clearly better, the verdict is `failed`.

        Args:
            refine: Whether to move the pose to the nearest optimum first. Otherwise it is returned as it is.
        """
        return pipeline.register(self._problem(source, target, seed), Start(pose, Origin.ESTIMATE), refine=refine)

    def estimate_scale(
        self, source: Points | Scan, target: Points | Scan, *, first: float = 1.0, seed: int = 0
    ) -> float:
        """The factor for the source under which the clouds fit best. `first` is tried before the rest."""
        problem = self._problem(source, target, seed)
        factor = estimate_scale(problem, first)
        problem = Problem(problem.source.scaled(factor), problem.target, self.settings)
        if exact := with_exact_surface(problem):
            start = Start(np.eye(4), Origin.AS_STORED)
            return factor * scale_on_surface(exact, lambda quick: pipeline.search(problem, start, quick=quick))
        return factor

    def _problem(self, source: Points | Scan, target: Points | Scan, seed: int) -> Problem:
        log.info("downsampling the clouds")
        clouds = {"the source": source, "the target": target}
        first, second = threaded_map(lambda name: self.prepare(clouds[name], seed=seed, name=name), clouds)
        return Problem(first, second, self.settings, self.residuals)


refine_and_verify = AutoRegistrar().refine_and_verify
