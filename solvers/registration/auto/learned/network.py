"""From a pose's evidence to the log odds that it is right.

Two small perceptrons do that: `screen`, from few points and approximate matches, and `verify`. Their weights are
plain numbers in `weights/verifier.json`, which `python -m benchmarks.train_verifier` rebuilds. No feature depends on
the clouds' frame or unit.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.solvers.registration.auto.learned.evidence import Term, area_ratio, as_areas, conflict_ratios
from alignlab.solvers.registration.auto.problem import Problem

Features = NDArray[np.float64]
Layers = list[tuple[NDArray[np.float64], NDArray[np.float64]]]
WEIGHTS = files("alignlab") / "weights"

# Added before taking logarithms: about one sample point's share of the area, and an eigenvalue that fixes nothing.
_AREA_FLOOR = 0.004
_INFORMATION_FLOOR = 2e-4
# The same for the squared offsets to the neighbours' centroids, in spacings.
_OFFSET_FLOOR = 2e-4
# Beyond these the training pairs say nothing more.
_MAX_VIEW_MARGIN = 0.2
_MAX_SHARED_Z = 6
_NOISE_FLOOR, _RELIEF_FLOOR = 0.01, 0.02
_NOISE_SAMPLES = 256


def logits(network: str, features: Features) -> NDArray[np.float64]:
    return forward(networks()[network], features)


def forward(layers: Layers, features: NDArray[np.floating]) -> NDArray[np.float64]:
    """The output of a perceptron, each of whose layers also sees the features."""
    values = np.empty((len(features), 0))
    for weights, biases in layers:
        values = np.hstack([features, values.clip(min=0)]) @ weights + biases
    return values[:, 0]


def screening_features(problem: Problem, terms: NDArray[np.float64]) -> Features:
    areas, overlaps = as_areas(problem, terms), terms[..., Term.OVERLAP]
    opposed = areas[:, Term.OPPOSED] / (areas[:, Term.ALIGNED] + _AREA_FLOOR)
    free = _least_free(problem, terms, is_opposed=opposed > 0.5)
    products, squares = areas[:, Term.CURVATURE_PRODUCT :].reshape(-1, 2, 2).T
    # Where a viewpoint is on the wrong side, parallel surfaces seem opposed.
    facing = [Term.PARALLEL_CONFLICT, Term.OPPOSED_CONFLICT]
    areas[:, facing] = np.where(opposed[:, None] > 0.5, areas[:, facing[::-1]], areas[:, facing])
    amounts = np.column_stack([areas[:, : Term.LIKELIHOOD], free, overlaps.min(axis=1), overlaps.max(axis=1)])
    return np.column_stack(
        [
            np.log(amounts + _AREA_FLOOR),
            np.log(1.03 - np.sort(overlaps, axis=1)),
            conflict_ratios(areas),
            np.minimum(opposed, 1 - opposed),
            np.tile(_pair_features(problem), (len(terms), 1)),
            (2 * products / (squares + _OFFSET_FLOOR)).T,
            np.log(squares + _OFFSET_FLOOR).T,
        ]
    )


def verifying_features(
    problem: Problem, terms: NDArray[np.float64], information: NDArray[np.float64], shared_z: NDArray[np.floating]
) -> Features:
    """The screening features, the likelihood, and how firmly the overlap fixes the translation and the rotation."""
    areas = as_areas(problem, terms)
    translation = information[:, 3:, 3:]
    coupling = information[:, 3:, :3]
    regularised = translation @ translation + _INFORMATION_FLOOR**2 * np.eye(3)
    # The Schur complement: what resists a rotation when the translation is free to follow it.
    rotation = information[:, :3, :3] - coupling.mT @ np.linalg.solve(regularised, translation @ coupling)
    eigenvalues = np.hstack([np.linalg.eigvalsh(block) for block in (translation, rotation)])
    return np.column_stack(
        [
            screening_features(problem, terms),
            np.log(areas[:, Term.LIKELIHOOD] + _AREA_FLOOR),
            areas[:, [Term.LIKELIHOOD, Term.PRECISE]],
            np.log(eigenvalues.clip(min=0) + _INFORMATION_FLOOR),
            shared_z.clip(0, _MAX_SHARED_Z),
        ]
    )


def _least_free(problem: Problem, terms: NDArray[np.float64], is_opposed: NDArray[np.bool]) -> NDArray[np.float64]:
    """The areas in free space and deep in it, under the more favourable choice of viewpoints that the pose allows.

    Both scanners saw the overlap from one side. So either both viewpoints are reversed or neither is, or, if the
    matched normals are opposed, exactly one.
    """
    moving, fixed = (terms[:, side, Term.FREE : Term.LIKELIHOOD].reshape(-1, 2, 2) for side in (0, 1))
    fixed = np.where(is_opposed[:, None, None], fixed[:, ::-1], fixed)
    return (moving + area_ratio(problem) * fixed).min(axis=1) / 2


def _pair_features(problem: Problem) -> list[float]:
    """What the evidence must be read against: the viewpoints' certainty, the resolution, the noise and the relief."""
    noise = np.mean([np.quantile(level.surfels.roughness[:_NOISE_SAMPLES], 0.2) for level in problem.levels])
    return [
        sum(level.is_single_view for level in problem.levels),
        min(*(scan.view.margin for scan in problem.scans), _MAX_VIEW_MARGIN),
        np.log(np.clip(problem.spacing, 0.02, 0.2)),
        np.log(np.clip(area_ratio(problem), 0.25, 8)),
        min((problem.moving.roughness.mean() + problem.fixed.roughness.mean()) / problem.spacing, 1),
        np.log(noise / problem.spacing + _NOISE_FLOOR),
        *np.sort([np.log(level.relief + _RELIEF_FLOOR) for level in problem.levels]),
        np.mean([np.log(level.rarity) for level in problem.levels]),
    ]


@cache
def stored_weights(name: str) -> Any:
    return json.loads((WEIGHTS / f"{name}.json").read_text(encoding="utf-8"))


@cache
def networks() -> dict[str, Layers]:
    stored = stored_weights("verifier")
    return {
        name: [(np.array(each["weights"]), np.array(each["biases"])) for each in net] for name, net in stored.items()
    }
