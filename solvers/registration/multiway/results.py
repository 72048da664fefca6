"""The user's result, in the input's coordinates, with how well each scan and each edge fits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from alignlab.core.multiway import Edge, Merge
from alignlab.core.poses import Pose, invert_pose
from alignlab.solvers.registration.auto.hypotheses import probabilities
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.geometry.surfels import Surfels
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.proposals import Proposal


def make_result(
    components: Sequence[Component],
    details: Sequence[Surfels],
    frames: Sequence[Pose],
    searched: Iterable[Sequence[Proposal]],
) -> Merge:
    """From the components, largest first, the scans' principal axes, and each searched pair's proposals, best first."""
    scans, samples = components[0].scans, components[0].settings.joint_icp.samples

    def between_inputs(source: int, target: int, pose: Pose) -> Pose:
        return frames[target] @ pose @ invert_pose(frames[source])

    def residuals_of(source: int, target: int, pose: Pose) -> NDArray[np.float64]:
        """The distances (1, samples) of the source's sample points from the target's surface; NaN off the overlap."""
        found = find_correspondences(details[source], details[target], pose[None], samples=samples)
        return np.where(found.within(scans[target].coarse.surfels.spacing), found.residuals.astype(float), np.nan)

    def listed(pair: Proposal, confidence: float, *, used: bool) -> Edge:
        transform, fit = (
            between_inputs(pair.source, pair.target, pair.pose),
            _fit(residuals_of(*pair.smaller_first(scans))),
        )
        return Edge(pair.source, pair.target, transform, float(confidence), *fit, used)

    poses, labels = np.tile(np.eye(4), (len(scans), 1, 1)), np.zeros(len(scans), dtype=np.int64)
    edges, residuals = {}, defaultdict(list)
    for label, component in enumerate(components):
        first, *others = sorted(component.poses)
        labels[[first, *others]] = label
        for number in others:
            poses[number] = between_inputs(number, first, component.relative_pose(number, first))
        for edge in component.edges:
            ends = edge.source, edge.target
            edges[frozenset(ends)] = listed(
                Proposal(*ends, component.relative_pose(*ends)), expit(edge.logit), used=True
            )
            for source, target in (ends, ends[::-1]):
                residuals[source].append(residuals_of(source, target, component.relative_pose(source, target)))

    # A searched pair that the model does not follow is listed if it is more likely right than wrong.
    for best, *rest in filter(None, searched):
        confidence = probabilities(np.array([each.logit for each in (best, *rest)]))[0]
        if confidence >= 0.5 and not components[labels[best.source]].agrees_with(best):
            edges.setdefault(frozenset((best.source, best.target)), listed(best, confidence, used=False))

    fits = np.array([_fit(np.concatenate(residuals[n] or [np.full((1, 1), np.nan)])) for n in range(len(scans))])
    return Merge(poses, labels, tuple(sorted(edges.values(), key=lambda edge: (edge.source, edge.target))), *fits.T)


def _fit(residuals: NDArray[np.float64]) -> tuple[float, float]:
    """The fraction of the sample points that lie on some target, and the RMS of all their residuals."""
    is_near = np.isfinite(residuals)
    mean_square = np.square(residuals[is_near]).sum() / max(is_near.sum(), 1)
    return float(is_near.any(axis=0).mean()), float(np.sqrt(mean_square))
