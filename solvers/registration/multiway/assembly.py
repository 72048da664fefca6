"""Merging components, on the strongest evidence first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.solvers.registration.multiway.candidates import Candidate, candidates
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.edges import EdgeFitter
from alignlab.solvers.registration.multiway.proposals import Proposal
from alignlab.solvers.registration.multiway.trials import Trial, tempered, try_merge


class _Boundary(NamedTuple):
    """Two components, and the proposals between them."""

    fixed: Component
    moving: Component
    proposals: tuple[Proposal, ...]


@dataclass(eq=False)
class _Option:
    """A way to merge two components. Until it is tried, its score is an estimated upper bound."""

    candidate: Candidate
    score: float
    is_tried: bool = False
    trial: Trial | None = None


class Assembly:
    """The components so far. Trials are costly, so an option is tried only once it might be the best."""

    def __init__(self, fitter: EdgeFitter) -> None:
        self.fitter, self.settings = fitter, fitter.settings
        self.component_of = [Component.alone(fitter, number) for number in range(len(fitter.scans))]
        self._options: dict[_Boundary, list[_Option]] = {}
        self._trials: dict[tuple[Component, Component, Proposal], Trial | None] = {}
        # By how much a proposal's last trial fell short of its log odds. Larger components seldom mend that.
        self._shortfalls: dict[Proposal, float] = defaultdict(float)
        self.violations: dict[Proposal, float] = {}
        self._merged_violations: list[float] = []
        self._is_retrying = False

    @property
    def components(self) -> list[Component]:
        """The largest first."""
        return sorted(dict.fromkeys(self.component_of), key=_rank)

    @property
    def labels(self) -> NDArray[np.intp]:
        ranks = {component: rank for rank, component in enumerate(self.components)}
        return np.array([ranks[component] for component in self.component_of])

    def grow(self, proposals: Sequence[Proposal], min_score: float, around: int | None = None) -> None:
        """Make every merge that reaches the score and has no competitor.

        Args:
            around: A scan. If given, only its component grows.
        """
        undecided: set[_Boundary] = set()
        while True:
            self._update_options(proposals)
            open_options = [
                (option, boundary)
                for boundary, options in self._options.items()
                if boundary not in undecided and (around is None or self.component_of[around] in boundary[:2])
                for option in options
                if option.score >= min_score
            ]
            while open_options:
                best, boundary = max(open_options, key=lambda each: (each[0].score, each[0].candidate.logit))
                if not best.is_tried:
                    self._try(boundary, best)
                elif best.trial and self._is_unambiguous(boundary, best, best.trial):
                    self.adopt(best.trial.component)
                    self._merged_violations.append(best.trial.edge_violation)
                    self._allow_usual_violation()
                    break
                else:
                    undecided.add(boundary)
                open_options = [
                    each for each in open_options if each[0].score >= min_score and each[1] not in undecided
                ]
            else:
                return

    def retry_rejected(self) -> None:
        """Retry the best rejected pose between each two components, which may have failed because they were small.

        From now on, a violation within the range of those of the merges made is put down to the scanner.
        """
        self._is_retrying = True
        self._allow_usual_violation()
        for options in self._options.values():
            self._shortfalls.pop(options[0].candidate.proposals[0], None)
        self._options = {}

    def adopt(self, component: Component) -> None:
        for number in component.poses:
            self.component_of[number] = component

    def _allow_usual_violation(self) -> None:
        if self._is_retrying and (violations := self._merged_violations):
            self.fitter.usual_violation = float(np.mean(violations) + 2 * np.std(violations))

    def _update_options(self, proposals: Sequence[Proposal]) -> None:
        across = defaultdict(list)
        for proposal in proposals:
            components = self.component_of[proposal.source], self.component_of[proposal.target]
            if components[0] is not components[1]:
                across[frozenset(components)].append(proposal)
        boundaries = [_Boundary(min(pair, key=_rank), max(pair, key=_rank), tuple(own)) for pair, own in across.items()]
        self._options = {each: self._options.get(each) or self._new_options(each) for each in boundaries}
        self._trials = {key: trial for key, trial in self._trials.items() if frozenset(key[:2]) in across}

    def _new_options(self, boundary: _Boundary) -> list[_Option]:
        options = []
        for candidate in candidates(*boundary):
            bound = self._upper_bound(candidate)
            score = min(bound - self._shortfalls[candidate.proposals[0]], self.settings.strong_logit)
            options.append(_Option(candidate, score if bound >= self.settings.confident_logit else -np.inf))
        return options

    def _try(self, boundary: _Boundary, option: _Option) -> None:
        fixed, moving, proposals = boundary
        strongest = option.candidate.proposals[0]
        if (fixed, moving, strongest) not in self._trials:
            others = [each for each in proposals if each.logit >= self.settings.confident_logit]
            self._trials[fixed, moving, strongest] = try_merge(fixed, moving, option.candidate, others)
        option.is_tried, option.trial = True, self._trials[fixed, moving, strongest]
        score = option.trial.score if option.trial else -np.inf
        option.score = score if option.trial and option.trial.evidence >= self.settings.confident_logit else -np.inf
        self._shortfalls[strongest] = max(tempered(option.candidate.logit, self.settings) - score, 0)
        if option.trial:
            self.violations[strongest] = option.trial.violation

    def _upper_bound(self, candidate: Candidate) -> float:
        """About the best score that a trial could give."""
        return tempered(candidate.logit + self.settings.optimism, self.settings)

    def _is_unambiguous(self, boundary: _Boundary, best: _Option, trial: Trial) -> bool:
        if not trial.is_rigid:
            return False
        margin, own = self.settings.competitor_margin, (best.candidate.proposals[0], trial.best_edge)
        for other in self._options[boundary]:
            is_behind = self._upper_bound(other.candidate) < trial.score - margin
            if other is best or is_behind or trial.component.agrees_with(other.candidate.proposals[0]):
                continue
            self._try(boundary, other)
            # A pose that barely touches violates nothing, which alone does not make it a competitor.
            if other.trial is None or other.trial.evidence < self.settings.confident_logit - margin:
                continue
            # Tempered log odds would hide the colours that tell one place on a wall from another.
            if trial.best_edge.colour_logit > other.trial.best_edge.colour_logit + margin:
                continue
            # ICP may have led the other pose to this one, or to the same strongest edge.
            if other.trial.score > trial.score - margin and not any(map(other.trial.component.agrees_with, own)):
                return False
        return True


def _rank(component: Component) -> tuple[int, int]:
    return -len(component.poses), component.first
