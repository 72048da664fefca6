"""Which pairs to search next. The number of searches grows in proportion to the number of scans."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from alignlab.solvers.registration.multiway.proposals import Search
from alignlab.solvers.registration.multiway.settings import MergeSettings

_UNSEARCHED, _QUICK, _FULL = range(3)
_MIN_ROUND = 8


class PairSelector:
    """Ranks the pairs by the similarity of their descriptors and by any hints, and hands out each only once."""

    def __init__(self, similarities: NDArray[np.float64], settings: MergeSettings) -> None:
        self._settings, count = settings, len(similarities)
        is_pair = ~np.eye(count, dtype=np.bool)
        self._scores = similarities / (similarities[is_pair].std() + 1e-9 if count > 1 else 1)
        self._depths = np.where(is_pair, _UNSEARCHED, _FULL).astype(np.int8)
        # For each depth, how many of each scan's pairs have been searched at least so deeply.
        self._counts = np.ones((_FULL + 1, count))
        self._budgets = {
            _QUICK: max(settings.min_searches, count * settings.quick_searches),
            _FULL: max(settings.min_searches, count * settings.full_searches),
        }

    def hint(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Ranks these pairs before nearly all others, whose scores have a standard deviation of 1."""
        for first, second in pairs:
            self._scores[[first, second], [second, first]] += 5

    def these(self, pairs: Iterable[tuple[int, int]]) -> list[Search]:
        """Those of the pairs that have not been searched."""
        return [self._take(*pair, _QUICK) for pair in pairs if self._depths[pair] == _UNSEARCHED]

    def partners(self, count: int) -> list[Search]:
        scores = np.where(np.eye(len(self._scores)), -np.inf, self._scores)
        partners = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        return self.these((scan, partner) for scan, own in enumerate(partners) for partner in own)

    def between_components(self, labels: NDArray[np.intp]) -> list[Search]:
        """A round of searches, shared among all components but the largest. Quick ones come first."""
        sizes = np.bincount(labels)[1:]
        shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
        for depth in (_QUICK, _FULL):
            counts = np.ceil(shares * max(_MIN_ROUND, len(labels) // 2) / depth**2).astype(int)
            searches = [
                search
                for label, count in enumerate(counts, start=1)
                for search in self._best(np.flatnonzero(labels == label), labels != label, count, depth)
            ]
            if searches:
                return searches
        return []

    def among(self, is_allowed: NDArray[np.bool], count: int) -> list[Search]:
        return self._best(np.arange(len(is_allowed)), is_allowed, count, _QUICK)

    def _best(self, rows: NDArray[np.intp], is_allowed: NDArray[np.bool], count: int, depth: int) -> list[Search]:
        places, seconds = np.nonzero(is_allowed & (self._depths[rows] < depth))
        firsts = rows[places]
        scores = self._scores[firsts, seconds]
        searches: list[Search] = []
        while len(searches) < count and self._budgets[depth] > 0 and np.isfinite(scores).any():
            penalties = self._settings.repeat_penalty * self._counts[depth]
            best = (scores - penalties[firsts] - penalties[seconds]).argmax()
            searches.append(self._take(firsts[best], seconds[best], depth))
            scores[self._depths[firsts, seconds] >= depth] = -np.inf
        return searches

    def _take(self, first: int | np.intp, second: int | np.intp, depth: int) -> Search:
        self._counts[self._depths[first, second] + 1 : depth + 1, np.array([first, second])] += 1
        self._depths[first, second] = self._depths[second, first] = depth
        self._budgets[depth] -= 1
        return Search(int(min(first, second)), int(max(first, second)), is_quick=depth == _QUICK)
