"""Joint refinement: robust point-to-plane ICP on all the scans of a component at once, so that loops close."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alignlab.core.poses import Pose
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.correspondences import find_correspondences, nearest_rows, point_to_plane
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations
from alignlab.solvers.registration.geometry.surfels import Surfels
from alignlab.solvers.registration.geometry.visibility import facing
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.pose_graph import PoseGraph, edge_equations


def fine_surfels(scan: Scan) -> Surfels:
    """In the input's units. Their grid only starts the walk to a nearest point, so a coarse one loses nothing."""
    surfels = scan.surfels_of(scan.fine, np.random.default_rng(scan.seed), max_cells=200_000)
    return facing(surfels, scan.view.viewpoint).scaled(scan.radius)


def refine_component(component: Component, details: Sequence[Surfels]) -> Component:
    """Overlapping scans are matched both ways, on their `fine_surfels`: those with an edge, and some more."""
    scans, settings, schedule = component.scans, component.settings, component.settings.joint_icp
    if not component.edges or not settings.runs("joint_icp"):
        return component
    samples = {number: _distinctive(scans[number], details[number], schedule.samples) for number in component.poses}
    exact = {(edge.source, edge.target): edge for edge in component.edges if edge.is_exact}
    # Voxels fuse the two faces of a thin wall, so a scan that shows both is held to one-sided scans by its edges alone.
    more = component.sparse(component.overlapping_pairs(), 2 * settings.edges_per_scan)
    pairs = [(edge.source, edge.target) for edge in component.edges if not edge.is_exact]
    pairs += [
        (source, target) for source, target in more if scans[source].has_thin_walls == scans[target].has_thin_walls
    ]
    pairs += [*(pair[::-1] for pair in pairs), *exact]

    def equations(source: int, target: int, pose: Pose, least_scale: float) -> NormalEquations:
        """In units of the pair's own noise."""
        if edge := exact.get((source, target)):
            return edge_equations([edge], pose[None])[0] / least_scale**2
        spacing = max(scans[source].coarse.surfels.spacing, scans[target].coarse.surfels.spacing)
        # Two faces of a wall are close, but must not be drawn together.
        side = -1 if (source in component.reversed_scans) != (target in component.reversed_scans) else 1
        side *= scans[source].coarse.is_single_view and scans[target].coarse.is_single_view
        found = find_correspondences(samples[source], details[target], pose[None], samples=schedule.samples // 2)
        residuals = np.abs(
            found.residuals[found.within(settings.max_match_distance * spacing) & (side * found.cosines >= 0)]
        )
        if not residuals.size:
            return np.zeros((1, 7, 8))
        scale = max(min(settings.kernel_medians * np.median(residuals), spacing / 2), least_scale * spacing)
        summed = point_to_plane(
            samples[source], details[target], pose[None], scale, samples=schedule.samples, side=side
        )
        # Real scans are warped, so the errors of one pair do not average out over a larger overlap.
        return summed / (np.trace(summed[0, 3:6, 3:6]) + 0.03 * len(samples[source].points)) / scale**2

    graph = PoseGraph(scans, component.poses, pairs)
    for scale in schedule.kernel_scales:
        relative = zip(pairs, graph.relative_poses(), strict=True)
        graph.step(np.concatenate([equations(*pair, pose, scale) for pair, pose in relative]))
    return replace(component, poses=graph.poses)


def _distinctive(scan: Scan, detail: Surfels, count: int) -> Surfels:
    """A sample in favour of the distinctive points: a large plane holds little but its own warp."""
    weights = scan.coarse.distinctiveness[nearest_rows(scan.coarse.surfels, detail.points)]
    return detail.sample(np.argsort(np.random.default_rng(scan.seed).exponential(size=len(weights)) / weights)[:count])
