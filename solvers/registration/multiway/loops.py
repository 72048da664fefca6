"""Closing a component's loops: by ICP where its scans meet, and from a searched pose where it has drifted too far."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.proposals import PairSearcher, Proposal
from alignlab.solvers.registration.multiway.selection import PairSelector


def with_loops_closed(component: Component, searcher: PairSearcher, selector: PairSelector) -> Component:
    if len(component.poses) < 3:
        return component
    closed = component = _with_predicted_edges(component)
    if not component.settings.runs("loops"):
        return component
    searcher.run(selector.among(_distant_pairs(component), len(component.poses) // 4))
    for proposal in sorted(searcher.proposals, key=lambda proposal: -proposal.logit):
        if proposal.logit >= component.settings.confident_logit:
            closed = close_loop(closed, proposal) or closed
    return component if closed is component else _with_predicted_edges(closed)


def _with_predicted_edges(component: Component) -> Component:
    """With edges wherever the poses now predict an overlap, and without those that the cycles contradict."""
    component = component.with_edges(component.new_edges(component.overlapping_pairs()))
    pruned = replace(component, edges=tuple(filter(component.agrees_with, component.edges)))
    return pruned.with_edges(()) if len(pruned.edges) < len(component.edges) and pruned.is_connected() else component


def close_loop(component: Component, proposal: Proposal) -> Component | None:
    """The component with an edge at a pose that it disagrees with, if small errors in its own edges explain the gap."""
    if not component.settings.agreement < (gap := component.misfit(proposal)) < np.inf:
        return None
    hops = _hops(component, proposal.source)[list(component.poses).index(proposal.target)]
    if hops < component.settings.min_loop_edges or gap > component.settings.max_drift * hops:
        return None
    if (edge := component.fitter.fit(proposal)) is None:
        return None
    closed = component.with_edges([edge], kernel_scale=np.inf)
    return closed if closed.cost - component.cost <= component.settings.max_loop_cost else None


def _distant_pairs(component: Component) -> NDArray[np.bool]:
    """For all pairs of scans, whether the component puts them near each other, though many edges apart."""
    numbers = list(component.poses)
    centres = np.array([pose[:3, 3] for pose in component.poses.values()])
    radii = np.array([component.scans[number].radius for number in numbers])
    hops = _hops(component, None)
    gaps = cdist(centres, centres) / (radii[:, None] + radii)
    is_distant = np.zeros((len(component.scans),) * 2, dtype=np.bool)
    is_distant[np.ix_(numbers, numbers)] = (hops >= component.settings.min_loop_edges) & (gaps < 1)
    return is_distant


def _hops(component: Component, start: int | None) -> NDArray[np.float64]:
    """The numbers of edges from one scan to the others, or between all of them."""
    row = None if start is None else list(component.poses).index(start)
    return shortest_path(component.graph, unweighted=True, indices=row)
