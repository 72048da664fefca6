"""The user's result, in the input's coordinates, with how well each scan and each edge fits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from alignlab.core.multiway import Edge, Merge
from alignlab.core.poses import Points, Pose, invert_pose, mean_displacement
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.hypotheses import probabilities
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.geometry.gauss_newton import Array
from alignlab.solvers.registration.geometry.surface_matches import surface_gap
from alignlab.solvers.registration.multiway.proposals import Proposal
from alignlab.solvers.registration.multiway.refine import Refined


def make_result(
    refined: Sequence[Refined],
    frames: Sequence[Pose],
    searched: Iterable[Sequence[Proposal]],
    starts: Mapping[int, Pose],
) -> Merge:
    """From the components, largest first, the scans' principal axes, and each searched pair's proposals, best first."""
    scans = refined[0].component.scans
    count = len(scans)

    def between_inputs(source: int, target: int, pose: Pose) -> Pose:
        return frames[target] @ pose @ invert_pose(frames[source])

    def listed(pair: Proposal, confidence: float, gap: float, *, used: bool) -> Edge:
        small, large, pose = pair.smaller_first(scans)
        transform, overlap = (
            between_inputs(pair.source, pair.target, pair.pose),
            _lies_on(scans[small], scans[large], pose),
        )
        return Edge(pair.source, pair.target, transform, float(confidence), float(overlap.mean()), gap, used)

    poses, labels = np.tile(np.eye(4), (count, 1, 1)), np.zeros(count, dtype=np.int64)
    overlaps, residuals, uncertainties = np.zeros((3, count))
    moved, edges = np.full(count, np.nan), {}
    for label, (component, _, uncertain) in enumerate(refined):
        first, *others = members = sorted(component.poses)
        labels[members], uncertainties[members] = label, [uncertain[number] for number in members]
        for number in others:
            poses[number] = between_inputs(number, first, component.relative_pose(number, first))
        for number in (started := [number for number in members if number in starts]):
            start, pose = invert_pose(starts[started[0]]) @ starts[number], component.relative_pose(number, started[0])
            moved[number] = mean_displacement(start, pose, scans[number].coarse.surfels.points)

        samples, touches = defaultdict(list), defaultdict(list)
        measured = threaded_map(partial(_gaps, refined[label]), component.edges)
        for edge, (gaps, normals) in zip(component.edges, measured, strict=True):
            ends = edge.source, edge.target
            fitted = Proposal(*ends, component.relative_pose(*ends))
            edges[frozenset(ends)] = listed(fitted, expit(edge.logit), surface_gap(gaps, normals), used=True)
            for source, target in (ends, ends[::-1]):
                samples[source].append((gaps, normals))
                touches[source].append(_lies_on(scans[source], scans[target], component.relative_pose(source, target)))
        for number, own in samples.items():
            residuals[number] = surface_gap(*map(np.concatenate, zip(*own, strict=True)))
            overlaps[number] = np.any(touches[number], axis=0).mean()

    # A searched pair that the model does not follow is listed if it is more likely right than wrong.
    for best, *rest in filter(None, searched):
        confidence = probabilities(np.array([each.logit for each in (best, *rest)]))[0]
        if confidence >= 0.5 and not refined[labels[best.source]].component.agrees_with(best):
            edges.setdefault(frozenset((best.source, best.target)), listed(best, confidence, np.nan, used=False))
    ordered = tuple(sorted(edges.values(), key=lambda edge: (edge.source, edge.target)))
    return Merge(poses, labels, ordered, overlaps, residuals, uncertainties=uncertainties, moved=moved)


def _gaps(refined: Refined, edge: Proposal) -> tuple[Array, Points]:
    """The residuals between an edge's parallel surfaces, and their normals in the component's frame."""
    component = refined.component
    matches = refined.overlaps[edge.source, edge.target].facing(component.relative_pose(edge.source, edge.target))
    return matches.residuals, matches.normals @ component.poses[edge.source][:3, :3].T


def _lies_on(source: Scan, target: Scan, pose: Pose) -> np.ndarray:
    """Whether each of a sample of the source's level is within a spacing of the target's."""
    own, other = source.coarse.surfels, target.coarse.surfels
    found = find_correspondences(own, other, pose[None], samples=source.settings.verification_samples)
    return found.within(other.spacing)[0]
