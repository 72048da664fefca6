"""Colour or intensity on a surface, reduced to the detail that two scans of it share.

Logarithms turn exposure, shading and a headlamp's falloff into terms that are added and vary slowly. Those are removed.
"""

import math
from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.correspondences import nearest_rows
from alignlab.solvers.registration.geometry.surfels import Surfels

Values = NDArray[np.floating]

# Added before the logarithm, as a fraction of white, since the darkest values are mostly noise.
_BLACK = 0.05
# The light is a quadratic across the cloud, and then whatever so many averages over neighbours leave.
_TREND_AVERAGES = 24
# In the logarithm. Greater contrasts count no more, so that one highlight does not outweigh a pattern.
_MAX_CONTRAST = 0.15
# Points of nearly one colour spread along a ramp's axis by less than this part of the cloud's own variance.
_RAMP_SPREAD, _RAMP_SAMPLES = 0.01, 1_000
# In spacings: the roughness at which a point counts for half. A crease is the same in every pose that fits its shape.
_CREASE_ROUGHNESS = 0.25


class Paint(NamedTuple):
    """Some of a cloud's points, with the logarithms (n, k) of their colours, their intensities, or both, by name."""

    points: Points
    channels: Mapping[str, Values]

    @staticmethod
    def of(points: Points, attributes: Mapping[str, NDArray], count: int, rng: np.random.Generator) -> "Paint | None":
        """From at most `count` rows. It leaves out what was not measured: one colour for all, or a height ramp."""
        rows, channels = rng.choice(len(points), min(count, len(points)), replace=False), {}
        rows = rows[np.isfinite(points[rows]).all(axis=1)]
        for name, given in attributes.items():
            values = np.nan_to_num(given[rows].reshape(len(rows), -1).astype(np.float32), posinf=0, neginf=0)
            values -= min(values.min(), 0)
            white = np.quantile(values[:_RAMP_SAMPLES], 0.95)
            if white > 0 and np.ptp(values, axis=0).any() and not _is_ramp(points[rows[:_RAMP_SAMPLES]], values):
                channels[name] = np.log(values / white + _BLACK, dtype=np.float32)
        return Paint(points[rows], channels) if channels else None


def _is_ramp(points: Points, values: Values) -> bool:
    """Whether the colour tells one coordinate of a point, as that of a viewer's colour map does."""
    values = values[: len(points)]
    _, alike = KDTree(values).query(values, 2)
    # Of equal colours either may come first.
    others = np.where(alike[:, 0] == np.arange(len(points)), alike[:, 1], alike[:, 0])
    whitened, singular_values, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    whitened = whitened[:, singular_values > 1e-6 * singular_values[0]]
    gaps = whitened - whitened[others]
    return bool(np.linalg.eigvalsh(gaps.T @ gaps / 2)[0] < _RAMP_SPREAD)


class Texture(NamedTuple):
    """A row for each of some surfels.

    Attributes:
        values: The detail in each channel, shape (n, k); zero where it is not known.
        gradients: Its slopes along the surface, per spacing, shape (n, k, 3).
        weights: From 1 within a smooth surface to 0 at a crease or a boundary, shape (n,).
        grain: How many points share one independent value.
    """

    values: Values
    gradients: Values
    weights: Values
    grain: float

    @staticmethod
    def of(surfels: Surfels, points: Points, logarithms: Values) -> "Texture":
        """From coloured points in the surfels' coordinates."""
        count, neighbours, normals = len(surfels.points), surfels.neighbours, surfels.normals
        offsets = (surfels.points[neighbours] - surfels.points[:, None]) / surfels.spacing
        # Averages stop at a crease, where the shading jumps.
        parallel = np.einsum("nki,ni->nk", normals[neighbours], normals) ** 8
        sums, counts = _sums_by_surfel(surfels, points, logarithms)
        near = _averaging(neighbours, parallel * np.exp(-np.einsum("nki,nki->nk", offsets, offsets)))
        values = near @ sums / (near @ counts + 1e-9)[:, None]
        is_known = near @ counts > 1e-3
        values[~is_known] = values[is_known].mean(axis=0) if is_known.any() else 0
        values = unexplained(monomials(surfels.points, 2), values)

        # Near a boundary the average is taken off-centre, and the slope carries it back.
        slopes, average = slope_weights(offsets, normals, parallel), _averaging(neighbours, parallel)
        trend = np.hstack([values, _slopes(slopes, neighbours, values).reshape(count, -1), surfels.points])
        for _ in range(_TREND_AVERAGES):
            trend = average @ trend
        means, mean_slopes, centres = np.split(trend, [values.shape[1], -3], axis=1)
        shifts = (surfels.points - centres) / surfels.spacing
        detail = values - means - np.einsum("nci,ni->nc", mean_slopes.reshape(count, -1, 3), shifts)

        weights = is_known / (1 + (surfels.roughness / surfels.spacings / _CREASE_ROUGHNESS) ** 4)
        weights /= 1 + (np.einsum("ni,ni->n", shifts, shifts) / (_TREND_AVERAGES / 8)) ** 2
        detail = _MAX_CONTRAST * np.tanh(detail / _MAX_CONTRAST) * is_known[:, None]
        gradients = _slopes(slopes, neighbours, detail)
        squares, slope_squares = (
            weights @ np.square(each).reshape(count, -1).sum(axis=1) for each in (detail, gradients)
        )
        grain = max(2 * np.pi * squares / (slope_squares + 1e-12), 1)
        return Texture(
            detail.astype(np.float32), gradients.astype(np.float32), weights.astype(np.float32), float(grain)
        )


def _sums_by_surfel(surfels: Surfels, points: Points, values: Values) -> tuple[Values, Values]:
    rows = nearest_rows(surfels, points)
    gaps = points - surfels.points[rows]
    is_on = (rows >= 0) & (np.einsum("ij,ij->i", gaps, gaps) < (1.5 * surfels.spacings[rows]) ** 2)
    sums = [np.bincount(rows.clip(min=0), is_on * each, len(surfels.points)) for each in (*values.T, 1.0)]
    return np.column_stack(sums[:-1]), sums[-1].astype(float)


def _averaging(neighbours: NDArray[np.int32], weights: Values) -> csr_array:
    count, width = neighbours.shape
    entries = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    return csr_array((entries, neighbours.ravel(), width * np.arange(count + 1)), shape=(count, count))


def monomials(points: Points, degree: int) -> Values:
    """Those of the centred and scaled coordinates up to this degree, shape (terms, n)."""
    factors = np.vstack([np.ones(len(points)), ((points - points.mean(axis=0)) / points.std(axis=0).max()).T])
    return np.array([math.prod(each) for each in combinations_with_replacement(factors, degree)])


def unexplained(terms: Values, values: Values) -> Values:
    """What is left of each column of `values` (n, k) after a least-squares fit of the terms (m, n)."""
    damping = 1e-6 * len(values) * np.eye(len(terms))
    return values - terms.T @ np.linalg.solve(terms @ terms.T + damping, terms @ values)


def slope_weights(offsets: Values, normals: Points, weights: Values) -> Values:
    """For each point, the matrix (k, 3) from its neighbours' values to their least-squares slope in its plane."""
    offsets = offsets - np.einsum("nki,ni->nk", offsets, normals)[..., None] * normals[:, None]
    offsets -= np.einsum("nk,nki->ni", weights / weights.sum(axis=1, keepdims=True), offsets)[:, None]
    weighted = weights[..., None] * offsets
    return weighted @ np.linalg.inv(weighted.mT @ offsets + 0.1 * np.eye(3))


def _slopes(weights: Values, neighbours: NDArray[np.int32], values: Values) -> Values:
    return values[neighbours].mT @ weights
