"""Joint refinement: robust ICP on all the scans of a component at once, on fine voxels and then on raw points.

Its result is taken only if the points clearly favour it: over the starting poses, and over the same fit kept level.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alignlab.core.poses import Pose, invert_pose
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.detail import BATCH
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations
from alignlab.solvers.registration.geometry.se3 import levelled, tilts
from alignlab.solvers.registration.geometry.surface_matches import SurfaceMatches, advantage
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.overlaps import Overlap, Overlaps, RawOverlap, information_of
from alignlab.solvers.registration.multiway.pose_graph import PoseGraph, edge_equations

Pair = tuple[int, int]
PoseOf = dict[int, Pose]


class Refined(NamedTuple):
    """With the residual of each pair that holds it, and the RMS uncertainty of each scan against the first."""

    component: Component
    overlaps: Mapping[Pair, Overlap]
    uncertainties: dict[int, float]


class _JointFit:
    """The pairs of a component that overlap: those with an edge, and some more."""

    def __init__(self, component: Component) -> None:
        self.component, scans, settings = component, component.scans, component.settings
        self._exact = {(edge.source, edge.target): edge for edge in component.edges if edge.is_exact}
        # Voxels fuse the two faces of a thin wall, so a scan that shows both is held to the others by its edges alone.
        more = component.sparse(component.overlapping_pairs(), 2 * settings.edges_per_scan)
        pairs = [(edge.source, edge.target) for edge in component.edges]
        pairs += [pair for pair in more if scans[pair[0]].has_thin_walls == scans[pair[1]].has_thin_walls]
        samples = max(settings.raw_matches // len(pairs) // BATCH * BATCH, settings.joint_icp.samples)
        self._raw = {}
        for source, target in pairs:
            both = scans[source].beside(scans[target]), scans[target].beside(scans[source])
            if all(scan.detail for scan in both) and (source, target) not in self._exact:
                self._raw[source, target] = RawOverlap(*both, samples)
        # An edge between stations is already closer than voxels could bring it.
        on_voxels = [pair for pair in pairs if pair not in self._raw or not all(scans[n].is_station for n in pair)]
        overlaps = Overlaps(scans, settings.joint_icp.samples)
        overlaps.prepare(sorted({number for pair in on_voxels for number in pair}))
        self._voxels = {ends: overlaps.on_voxels(component, *ends) for pair in on_voxels for ends in (pair, pair[::-1])}
        self.overlaps: dict[Pair, Overlap] = {
            pair: each for pair, each in self._voxels.items() if pair not in self._raw and pair[::-1] not in self._raw
        }
        self.overlaps |= self._raw
        self.mixes_voxels, self.has_exact_edges = bool(self._raw and self._voxels), bool(self._exact)

    def on_voxels(self, poses: PoseOf, level: bool) -> PoseOf:
        held = {pair: each for pair, each in self._raw.items() if pair not in self._voxels}
        scales = [(scale, 0.0) for scale in self.component.settings.joint_icp.kernel_scales]
        return self._fit(poses, self._voxels | held, scales, level) if self._voxels else poses

    def on_raw_points(self, poses: PoseOf, level: bool, first: int = 0) -> PoseOf:
        """From this iteration of the schedule on."""
        settings = self.component.settings
        scales = [(max(scale, settings.joint_icp.kernel_scales[-1]), scale) for scale in settings.raw_icp.kernel_scales]
        return self._fit(poses, self.overlaps, scales[first:], level) if self._raw else poses

    def favours(self, first: PoseOf, second: PoseOf, unknowns: int) -> bool:
        """Whether the first poses, with so many more unknowns a scan, put clearly more points on the surfaces."""

        def compared(pair: Pair) -> tuple[SurfaceMatches, SurfaceMatches, float]:
            own, other = (invert_pose(poses[pair[1]]) @ poses[pair[0]] for poses in (first, second))
            overlap = self.overlaps[pair]
            scale = min(overlap.kernel_scale(own), overlap.kernel_scale(other))
            return overlap.matches(own, scale), overlap.matches(other, scale), scale

        gain = advantage(threaded_map(compared, self.overlaps), unknowns * (len(first) - 1))
        return gain >= self.component.settings.sure_z

    def uncertainties(self, poses: PoseOf, level: bool) -> dict[int, float]:
        """Against the first scan."""
        graph = PoseGraph(self.component.scans, poses, list(self.overlaps), level)
        found = threaded_map(
            lambda each: information_of(*each), zip(self.overlaps.values(), graph.relative_poses(), strict=True)
        )
        equations, raised = both = np.array(list(found)).swapaxes(0, 1)
        for row, pair in enumerate(self.overlaps):
            # Colours fix what the surfaces leave free, and their edge knows how well in proportion to the surfaces.
            if (edge := self._exact.get(pair)) and edge.colour_logit:
                weight = np.trace(equations[row, 3:6, 3:6]) / np.trace(edge.information[3:, 3:])
                both[:, row, :6, :6] = weight * edge.information
        errors, lowered = graph.standard_errors(equations), graph.standard_errors(raised)
        # If that little more information halves the variance, the surfaces do not fix the scan at all.
        errors = np.where(2 * lowered**2 < errors**2, np.inf, errors * np.sqrt(graph.variance_factor(equations)))
        return dict(zip(poses, errors.tolist(), strict=True))

    def _fit(
        self, poses: PoseOf, overlaps: Mapping[Pair, Overlap], scales: Sequence[tuple[float, float]], level: bool
    ) -> PoseOf:
        """An iteration for each two least kernel scales: that of the pairs on voxels, and that of the others."""
        graph = PoseGraph(self.component.scans, poses, list(overlaps), level)
        for voxel_scale, raw_scale in scales:
            graph.step(self._equations(graph, overlaps, voxel_scale, raw_scale))
        return graph.poses

    def _equations(
        self, graph: PoseGraph, overlaps: Mapping[Pair, Overlap], voxel_scale: float, raw_scale: float
    ) -> NormalEquations:
        def of(pair_and_pose: tuple[Pair, Pose]) -> NormalEquations:
            pair, pose = pair_and_pose
            if edge := self._exact.get(pair):
                return edge_equations([edge], pose[None])[0][0] / voxel_scale**2
            if pair[::-1] in self._exact:
                return np.zeros((7, 8))
            return overlaps[pair].equations(pose, raw_scale if isinstance(overlaps[pair], RawOverlap) else voxel_scale)

        return np.array(list(threaded_map(of, zip(overlaps, graph.relative_poses(), strict=True))))


def refine_component(component: Component, starts: PoseOf) -> Refined:
    settings, poses = component.settings, dict(sorted(component.poses.items()))
    if not component.edges:
        return Refined(component, {}, dict.fromkeys(poses, 0.0))
    fit, level = _JointFit(component), settings.level
    if settings.runs("joint_icp"):
        poses = fit.on_raw_points(fit.on_voxels(poses, level), level, settings.raw_skipped)
        start = {number: starts[number] for number in poses} if poses.keys() <= starts.keys() else None
        # Voxels can draw two faces of a column together, so the raw points are also fitted from the start itself.
        if start and fit.mixes_voxels and fit.favours(again := fit.on_raw_points(start, level), poses, 0):
            poses = again
        # Voxels cannot judge a pose that was fitted by exact distances or by colours.
        if not fit.has_exact_edges:
            if start and not fit.favours(poses, start, 6):
                poses = start
            elif not level and (upright := _without_tilts(component, poses)):
                upright = fit.on_raw_points(fit.on_voxels(upright, level=True), level=True, first=-2)
                poses, level = (poses, False) if fit.favours(poses, upright, 2) else (upright, True)
    return Refined(replace(component, poses=poses), fit.overlaps, fit.uncertainties(poses, level))


def _without_tilts(component: Component, poses: PoseOf) -> PoseOf | None:
    """The poses made level with the first scan's, if all of them nearly are."""
    scans, first = component.scans, min(poses)
    up = poses[first][:3, :3] @ scans[first].up
    angle = max(np.linalg.norm(tilts(pose, scans[number].up, up)) for number, pose in poses.items())
    if np.degrees(angle) > component.settings.max_level_tilt or not component.settings.runs("tilt_check"):
        return None
    return {number: levelled(pose, scans[number].up, up) for number, pose in poses.items()}
