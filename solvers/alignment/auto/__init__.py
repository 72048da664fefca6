"""Alignment with nothing to set. Curves are matched by their order. Of other sets, left-out anchors blend several maps.

weighting.py          weight sparse counts; scale columns to equal spread, if the sets are then more alike
detect_curves.py      test whether both sets lie along curves, by short tours through them (tours.py)
match_curves.py       if so, interpolate between the anchors along the tours
kernel_cca.py         learn from the anchors: diffusion CCA, and kernel CCA that trains on its own matches
coarse_transport.py   search graphs and starting points for the best transport between landmarks
fine_transport.py     refine it on all samples
charts.py             an affine map between Isomap charts
blend.py              weight those candidates by how well they place anchors that they were not given
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from alignlab.core.alignment import Matrix, Rows, closer_fraction
from alignlab.core.checks import whole
from alignlab.core.neighbours import nearest_neighbours
from alignlab.core.settings import with_overrides
from alignlab.core.threads import one_blas_thread
from alignlab.solvers.alignment.auto.blend import MIN_ANCHORS, Candidate, blend_candidates
from alignlab.solvers.alignment.auto.charts import chart_candidates
from alignlab.solvers.alignment.auto.coarse_transport import coarse_fits
from alignlab.solvers.alignment.auto.detect_curves import detect_curves, draw_rows
from alignlab.solvers.alignment.auto.fine_transport import Transport
from alignlab.solvers.alignment.auto.kernel_cca import KernelCca
from alignlab.solvers.alignment.auto.match_curves import match_curves
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.auto.weighting import Map, common_units, topics
from alignlab.solvers.alignment.base import MIN_SAMPLES, Aligner, CommonSpace
from alignlab.solvers.alignment.common.maps import Chain

# Past this many pairs of an x and a y, the blend keeps few enough dimensions for a k-d tree to find the matches.
_MAX_PAIRS = 20_000**2
# Transport takes longer than all else, so it is spared where a candidate's left-out error is already under this.
_SMALL_ERROR = 0.02
_BY_CHANCE = "left-out anchors are placed little better than by chance; check that they are true pairs, and give more"


class AutoAligner(Aligner):
    """Matches curves by their order, and other sets by the blend of candidates that best places left-out anchors.

    Curves minimise the energy in `tours.py`, and transport the fused Gromov-Wasserstein loss (Vayer et al. 2019) on
    geodesics; the procedure around them is this project's own. `align` takes X (m, p), Y (n, q) and any number of
    anchors (l, 2), and returns an `Alignment` whose `choice` names the route taken. Its `confidence` estimates the
    chance that the true partner is among the tenth of Y nearest to the match.

    Args:
        fitted_samples: A larger set is fitted on this many, drawn at random, and the rest are placed as new samples.
        settings: Those of `Settings` that are to differ from their defaults.
    """

    most_samples = 2_000_000

    def __init__(self, fitted_samples: int = 1500, settings: Settings | Mapping[str, Any] | None = None) -> None:
        self.fitted_samples = max(MIN_SAMPLES, whole("fitted_samples", fitted_samples))
        self.settings = with_overrides(Settings(), settings)

    @one_blas_thread()
    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        is_large = len(x) * len(y) > _MAX_PAIRS
        if max(len(x), len(y)) > self.fitted_samples:
            x, y, anchors = _subsample(x, y, anchors, self.fitted_samples, rng)
        maps, how = self._weighting(x, y, anchors, rng)
        space = self._best_space(maps[0](x), maps[1](y), anchors, is_large, rng)
        # For false pairs, each left-out partner's rank is uniform. This is two standard errors under their mean.
        max_error = min(0.35, 0.5 - 2 / np.sqrt(12 * max(1, len(anchors))))
        is_doubtful = len(anchors) > MIN_ANCHORS and (space.left_out_error or 0) > max_error
        return replace(
            space,
            map_x=Chain(maps[0], space.map_x) if how else space.map_x,
            map_y=Chain(maps[1], space.map_y) if how else space.map_y,
            confidence=space.confidence and Chain(maps[0], space.confidence),
            affinities=list(map(Chain, maps, space.affinities)),
            choice=", with ".join([space.choice, *how]),
            notes=(*space.notes, *[_BY_CHANCE] * bool(is_doubtful)),
        )

    def _weighting(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> tuple[list[Map], list[str]]:
        """A map of each set's rows, and what they do in words."""
        maps: list[Map] = [np.asarray] * 2
        if self.settings.weighting:
            maps, words = [topics(rows) or np.asarray for rows in (x, y)], "the terms of {} weighted"
            if maps == [np.asarray] * 2:
                maps = list(common_units(x, y, anchors, rng, self.settings))
                words = "the columns of {} scaled to equal spread"
        changed = " and ".join(name for name, each in zip("XY", maps, strict=True) if each is not np.asarray)
        return maps, [words.format(changed)] if changed else []

    def _best_space(self, x: Matrix, y: Matrix, anchors: Rows, is_large: bool, rng: np.random.Generator) -> CommonSpace:
        settings, candidates, has_few = self.settings, [], len(anchors) < self.settings.many_anchors
        curves = detect_curves(x, y, anchors, rng, settings) if settings.curves else None
        if curves and (by_order := match_curves(x, y, curves, anchors, rng, settings)):
            if has_few or by_order.finds_partners(anchors):
                return _alone(by_order, anchors)
            candidates.append(by_order)
        are_sheets = max(map(_intrinsic_dimension, (x, y))) <= settings.max_sheet_dimension
        # Neighbours on a sheet differ along it, so whitening would shrink the very directions that are to be matched.
        kernel_cca = KernelCca(x, y, rng, replace(settings, whiten=False) if are_sheets else settings)
        if len(anchors) < MIN_ANCHORS:
            transport = Transport(x, y, coarse_fits(x, y, anchors, rng, settings), settings)
            return _transported(transport, kernel_cca, anchors, rng)[0]

        candidates += kernel_cca.candidates(anchors)
        if any(candidate.finds_partners(anchors) for candidate in candidates):
            return blend_candidates(x, y, anchors, candidates, is_large, settings)
        if settings.charts and are_sheets:
            candidates += chart_candidates(x, y, anchors, rng)
        is_solved = min(closer_fraction(candidate.left_out, anchors[:, 1]) for candidate in candidates) < _SMALL_ERROR
        if settings.transport and (has_few or are_sheets) and not is_solved:
            transport = Transport(x, y, coarse_fits(x, y, anchors, rng, settings), settings)
            if are_sheets or transport.best.loss < settings.alike_loss:
                space, is_exact = _transported(transport, kernel_cca, anchors, rng)
                candidates.append(transport.candidate(space, anchors, rng))
                if is_exact:
                    return _alone(candidates[-1], anchors)
        return blend_candidates(x, y, anchors, candidates, is_large, settings)


def _intrinsic_dimension(rows: Matrix) -> float:
    """Levina and Bickel's estimate (2004), from the 5th to the 20th neighbour, since the nearest mostly show noise."""
    distances = nearest_neighbours(rows, 21, rows[:: 1 + len(rows) // 200])[0].clip(1e-100)
    near, far = max(1, (distances.shape[1] - 1) // 4), distances.shape[1] - 1
    return float(np.log(far / near) / max(np.log(distances[:, far] / distances[:, near]).mean(), 1e-9))


def _alone(candidate: Candidate, anchors: Rows) -> CommonSpace:
    error = closer_fraction(candidate.left_out, anchors[:, 1]) if len(anchors) >= MIN_ANCHORS else None
    return replace(candidate.space, left_out_error=error)


def _transported(
    transport: Transport, kernel_cca: KernelCca, anchors: Rows, rng: np.random.Generator
) -> tuple[CommonSpace, bool]:
    """Refined transport; or kernel CCA trained from a tenth of its matches, if that repeats most of the others exactly.

    Two such different methods agree on single samples only where the sets are two views of the same ones.

    Returns:
        The result, and whether it pairs the samples exactly.
    """
    (x, y), (space, matches) = transport.sets, transport.refined(anchors)
    if matches is None:
        return space, True
    free = ~np.isin(np.arange(len(x)), anchors[:, 0]) & ~np.isin(matches, anchors[:, 1])
    seeds, others = np.split(rng.permutation(np.flatnonzero(free)), [len(x) // 10])
    if transport.best.loss > transport.settings.alike_loss or not 10 <= len(seeds) <= len(others):
        return space, False
    learned = kernel_cca.self_trained(anchors, np.column_stack([seeds, matches[seeds]]))
    if np.mean(nearest_neighbours(learned.map_y(y), 1, learned.map_x(x[others]))[1][:, 0] == matches[others]) < 0.5:
        return space, False
    choice = f"{learned.choice}, started from {space.choice}"
    return replace(space, map_x=learned.map_x, map_y=learned.map_y, choice=choice), True


def _subsample(x: Matrix, y: Matrix, anchors: Rows, size: int, rng: np.random.Generator) -> tuple[Matrix, Matrix, Rows]:
    """At most `size` random rows of each set, of which up to half are anchors; and those anchors, renumbered."""
    anchors = rng.permutation(anchors)[: size // 2]
    x_rows, y_rows = (draw_rows(len(rows), size, used, rng) for rows, used in zip((x, y), anchors.T, strict=True))
    renumbered = np.searchsorted(x_rows, anchors[:, 0]), np.searchsorted(y_rows, anchors[:, 1])
    return x[x_rows], y[y_rows], np.column_stack(renumbered)
