"""Searching pairs of scans for their likely poses, on all cores, and keeping what is found."""

import hashlib
import zlib
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from alignlab.core.poses import Pose, invert_pose
from alignlab.core.processes import parallel_calls
from alignlab.core.registration import PoseEstimator
from alignlab.solvers.registration.auto import pipeline
from alignlab.solvers.registration.auto.exact import with_exact_surface
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.auto.start import Origin, Start, input_poses
from alignlab.solvers.registration.auto.stations import are_stations, search_stations
from alignlab.solvers.registration.multiway.settings import MergeSettings

# A stored result holds the log odds and the 16 entries of each pose.
_STORED_WIDTH = 17


class Search(NamedTuple):
    """A pair of scans to register, the lower number first. A quick search makes only the first pass of voting."""

    source: int
    target: int
    is_quick: bool


@dataclass(frozen=True, eq=False)
class Proposal:
    """A pose between two scans' own frames.

    Attributes:
        logit: The log odds that it is right, rather than that no known pose is.
        prior: The part of those that comes from the user's starting poses or file order, and not from the points.
        is_small_step: Whether the scans follow each other in a sequence, and the scanner has barely moved.
    """

    source: int
    target: int
    pose: Pose
    logit: float = 0.0
    prior: float = 0.0
    is_small_step: bool = False

    def smaller_first(self, scans: Sequence[Scan]) -> tuple[int, int, Pose]:
        """The smaller scan, the larger, and the pose from the one to the other."""
        if scans[self.source].radius <= scans[self.target].radius:
            return self.source, self.target, self.pose
        return self.target, self.source, invert_pose(self.pose)


class PairSearcher:
    """Runs searches, unless `finished` has their results. `frames` lead from the scans to their input coordinates.

    Attributes:
        found: For each searched pair, the proposals of its latest search, best first.
    """

    def __init__(
        self,
        scans: Sequence[Scan],
        frames: Sequence[Pose],
        settings: MergeSettings,
        proposers: Sequence[PoseEstimator],
        processes: int,
        finished: MutableMapping[str, list[float]],
        progress: Callable[[int, int], None] | None,
    ) -> None:
        self.scans, self.settings, self._frames, self._proposers = scans, settings, frames, proposers
        self._processes, self._finished, self._progress = processes, finished, progress
        self._digests = [_digest(scan, frame, settings) for scan, frame in zip(scans, frames, strict=True)]
        self.found: dict[tuple[int, int], list[Proposal]] = {}
        self._done = 0

    @property
    def proposals(self) -> list[Proposal]:
        return [proposal for own in self.found.values() for proposal in own]

    def run(self, searches: Sequence[Search], expected_later: int = 0) -> None:
        calls = {key: self._arguments(each) for each in searches if (key := self._key(each)) not in self._finished}
        expected = self._done + len(searches) + expected_later
        self._done += len(searches) - len(calls)
        for key, result in parallel_calls(_search, calls, self._processes) if calls else ():
            self._finished[key] = result
            self._done += 1
            if self._progress:
                self._progress(self._done, expected)
        # In the order of the searches, so that nothing depends on which finished first.
        for search in searches:
            rows = np.reshape(self._finished[self._key(search)], (-1, _STORED_WIDTH))
            self.found[search[:2]] = [Proposal(*search[:2], row[1:].reshape(4, 4), row[0]) for row in rows]

    def as_stored(self, source: int, target: int) -> Pose:
        return invert_pose(self._frames[target]) @ self._frames[source]

    def _key(self, search: Search) -> str:
        return f"{self._digests[search.source]}-{self._digests[search.target]}-{'quick' if search.is_quick else 'full'}"

    def _arguments(self, search: Search) -> tuple[Any, ...]:
        scans = self.scans[search.source], self.scans[search.target]
        return *scans, self.as_stored(*search[:2]), self.settings, self._proposers, search.is_quick


def _search(
    source: Scan,
    target: Scan,
    as_stored: Pose,
    settings: MergeSettings,
    proposers: Sequence[PoseEstimator],
    is_quick: bool,
) -> list[float]:
    """The stored form of a pair's best poses."""
    problem = Problem(source, target, settings, max_voxel_ratio=settings.max_voxel_ratio if is_quick else 1)
    start, answers, estimates = Start(as_stored, Origin.AS_STORED), [], pipeline.estimates_of(proposers, problem)
    search = partial(pipeline.search, problem, start, estimates, quick=is_quick)
    if with_exact_surface(problem) and (result := pipeline.register(problem, start, estimates)).verdict != "failed":
        answers = [(settings.strong_logit, pose) for pose in (result.transform, *result.alternatives)]
    elif found := search_stations(problem, start, lambda: input_poses(search())) if are_stations(problem) else search():
        hypotheses, ranked = found.hypotheses, found.hypotheses.answers()
        logits = hypotheses.log_odds(ranked)
        # Between the poses of a symmetry, the verifier's preference is noise.
        logits[[hypotheses.is_symmetric(each, ranked[0]) for each in ranked]] = logits[0]
        answers = [(logit, hypotheses.problem.to_input(each.pose)) for logit, each in zip(logits, ranked, strict=True)]
        answers += [(logit, pose) for pose, logit in found.elsewhere]
    kept = sorted(answers, key=lambda answer: -answer[0])[: settings.proposals_per_pair]
    return [float(value) for logit, pose in kept if logit >= settings.min_logit for value in (logit, *pose.ravel())]


def _digest(scan: Scan, frame: Pose, settings: MergeSettings) -> str:
    """Of all that a scan's proposals depend on."""
    numbers = np.array([scan.radius, scan.seed, zlib.crc32(repr(settings).encode())])
    channels = scan.paint.channels.values() if scan.paint else ()
    contents = np.concatenate([scan.fine, frame, scan.view.viewpoint, numbers, *channels], axis=None)
    return hashlib.sha256(contents.tobytes()).hexdigest()[:32]
