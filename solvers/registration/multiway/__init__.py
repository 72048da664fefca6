"""Multiway registration: many scans, in any order and any poses, into as few components as the evidence allows.

    choose    selection.py, by descriptor.py and hints.py
    search    proposals.py, which runs `auto`'s search on pairs
    merge     assembly.py, which tries candidates.py by trials.py; then repair.py
    close     loops.py
    refine    refine.py, on overlaps.py; results.py reports

All of them work on components.py, whose scans are held by edges.py in pose_graph.py, and are checked by visibility.py.
Their poses are between the scans' principal axes, which keeps them well conditioned at any offset.
"""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

from alignlab.core.errors import InputError
from alignlab.core.multiway import Merge
from alignlab.core.poses import Points, Pose, invert_pose
from alignlab.core.processes import process_count
from alignlab.core.registration import PoseEstimator
from alignlab.core.settings import with_overrides
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto import AutoRegistrar
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.multiway.assembly import Assembly
from alignlab.solvers.registration.multiway.descriptor import similarities
from alignlab.solvers.registration.multiway.edges import EdgeFitter
from alignlab.solvers.registration.multiway.hints import StartingPoses, follow_file_order
from alignlab.solvers.registration.multiway.loops import with_loops_closed
from alignlab.solvers.registration.multiway.proposals import PairSearcher, Proposal
from alignlab.solvers.registration.multiway.refine import refine_component
from alignlab.solvers.registration.multiway.repair import contradicted, repaired
from alignlab.solvers.registration.multiway.results import make_result
from alignlab.solvers.registration.multiway.selection import PairSelector
from alignlab.solvers.registration.multiway.settings import MAX_SCANS, MergeSettings


class MultiwayRegistrar:
    """Finds the poses of many scans, and leaves apart those that cannot be shown to belong together.

    Args:
        settings: By name, those that differ from `MergeSettings`.
        proposers: Further methods, whose poses for each searched pair are verified with the rest.
    """

    def __init__(
        self, settings: MergeSettings | Mapping[str, Any] | None = None, proposers: Sequence[PoseEstimator] = ()
    ) -> None:
        self.settings, self.proposers = with_overrides(MergeSettings(), settings), tuple(proposers)

    def prepare(self, cloud: Points | Scan, **options: Any) -> Scan:
        """`AutoRegistrar.prepare`, without the raw points that merging does not need."""
        return AutoRegistrar(settings=self.settings).prepare(cloud, **options).thinned()

    def merge(
        self,
        clouds: Sequence[Points | Scan],
        *,
        init: Sequence[Pose | None] | None = None,
        is_binding: bool = False,
        further_starts: Sequence[Mapping[int, Pose]] = (),
        seed: int = 0,
        processes: int | None = None,
        finished: MutableMapping[str, list[float]] | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Merge:
        """Register the scans to each other.

        Args:
            init: Starting poses in any common frame, with None for a scan that has none. They are verified like others.
            is_binding: Whether scans that `init` puts apart stay so, even where it is wrong about their neighbours.
            further_starts: More starting poses by the scans' numbers, each set in a frame of its own.
            seed: Fixes every random choice, for any number of processes.
            processes: How many pairs are searched at once; by default one a core.
            finished: Takes each searched pair's result as soon as it is known. Those that it has are not searched.
            progress: Is called with the number of searches done, and the number expected in all.
        """
        if not 1 <= len(clouds) <= MAX_SCANS:
            raise InputError(f"merging takes from 1 to {MAX_SCANS:,} scans, not {len(clouds):,}")
        if init is not None and len(init) != len(clouds):
            raise InputError(f"there are {len(clouds)} scans, but {len(init)} starting poses")
        scans = list(threaded_map(lambda n: self.prepare(clouds[n], seed=seed, name=f"scan {n}"), range(len(clouds))))
        frames = [scan.frame for scan in scans]
        fitter = EdgeFitter([scan.transformed(invert_pose(scan.frame)) for scan in scans], self.settings)
        given = {n: pose for n, pose in enumerate(() if init is None else init) if pose is not None}
        starts = [
            StartingPoses(fitter, {n: pose @ frames[n] for n, pose in each.items()}, is_binding and each is given)
            for each in (given, *further_starts)
        ]
        finished, processes = {} if finished is None else finished, processes or process_count()
        searcher = PairSearcher(fitter.scans, frames, self.settings, self.proposers, processes, finished, progress)
        selector = PairSelector(similarities(fitter.scans) * self.settings.runs("descriptor"), self.settings)
        assembly = _assembled(Assembly(fitter), searcher, selector, starts)
        closed = [with_loops_closed(each, searcher, selector) for each in assembly.components]
        refined = [refine_component(each, starts[0].poses) for each in closed]
        return make_result(refined, frames, searcher.found.values(), starts[0].poses)


def _assembled(
    assembly: Assembly, searcher: PairSearcher, selector: PairSelector, starts: Sequence[StartingPoses]
) -> Assembly:
    """Search and merge by turns. A doubtful merge waits, in case the next searches find a better one."""
    settings, given = searcher.settings, [proposal for each in starts for proposal in each.proposals(selector)]

    def proposals() -> list[Proposal]:
        return given + [each for each in searcher.proposals if all(start.allows(each) for start in starts)]

    assembly.grow(given, min_score := settings.strong_logit - 0.5)
    if len(assembly.components) > 1:
        follow_file_order(searcher, selector)
        searcher.run(selector.partners(settings.first_partners), expected_later=len(searcher.scans))
        assembly.grow(proposals(), min_score)
    while len(assembly.components) > 1 and (searches := selector.between_components(assembly.labels)):
        searcher.run(searches, expected_later=len(searches))
        assembly.grow(proposals(), min_score := max(min_score - 1, settings.last_merge_score))
    assembly.retry_rejected()
    assembly.grow(proposals(), settings.last_merge_score)
    if contradicted(assembly, searcher.proposals):
        searcher.run(selector.partners(settings.partners_among_repeats))
        assembly.grow(proposals(), settings.last_merge_score)
    return repaired(assembly, proposals())
