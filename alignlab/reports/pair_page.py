"""The page of one registration, for `alignlab register --report`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.number_text import figure_text, unit_symbol
from alignlab.core.poses import Points, Pose, apply_pose, degrees_between, mean_displacement, rms_radius
from alignlab.core.registration import FreeDirection, Registration
from alignlab.reports.cloud_views import DistanceLayer, Layer, broad_side, cloud_view, distance_section, shown_rows
from alignlab.reports.page import Section, Table, write_page
from alignlab.reports.registration import SOURCE_COLOUR, TARGET_COLOUR
from alignlab.reports.tables import matrix_text
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface

_MEANINGS = {
    "confidence": "the chance that the pose is right",
    "overlap": "the share of the source that lies on the target",
    "residual": "the gap between the two surfaces there, in the target's unit",
    "scale": "the factor by which the matrix enlarges the source",
    "free directions": "the ways in which the pose can move and fit as well",
}
_AXIS_COLOURS = {"slide": (20, 150, 70), "spin": (200, 30, 140)}
_AXIS_POINTS = 1000
_MOST_ALTERNATIVES_SHOWN = 5
_POINTS_IN_AN_ALTERNATIVE = 15_000
_MOST_POINTS_MEASURED = 2_000_000
# In RMS radii of the source: how much of the target is shown around it, and how far off a source is moved closer.
_SURROUNDINGS = 5
# In medians of the distances within the overlap.
_COLOUR_RANGE = 5
_LEAST_OVERLAP = 0.1


def pair_page(
    path: Path,
    title: str,
    facts: Mapping[str, str],
    source: Points,
    target: Points,
    result: Registration,
    unit: str = "",
    mesh: Mesh | None = None,
) -> None:
    """The facts and the matrix; the clouds after the move, the distances, any competing poses, and the clouds before.

    Args:
        unit: The name of the target's unit of length, if it is known.
        mesh: The mesh that `target` is a sample of, if any, to measure the distances from.
    """
    source = source[shown_rows(len(source))]
    whole = Layer("target", target[shown_rows(len(target))], TARGET_COLOUR)
    unit = unit_symbol(unit)
    caption = (
        "The best matrix found, which does not fit"
        if result.verdict == "failed"
        else "The matrix from source to target"
    )
    sections = [
        Section("Result", table=Table.of_facts(facts, _MEANINGS), matrices={caption: matrix_text(result.transform)})
    ]
    # A network that has diverged gives NaN.
    if np.isfinite(result.transform).all():
        sections += _after(apply_pose(result.transform, source), target, mesh, whole, result, unit)
    if result.alternatives:
        sections.append(_competing_poses(source, whole, result, unit))
    write_page(path, title, [*sections, _before(source, whole, unit)])


def _after(
    moved: Points, target: Points, mesh: Mesh | None, whole: Layer, result: Registration, unit: str
) -> list[Section]:
    failed = result.verdict == "failed"
    layers = [whole if failed else _around(moved, target, whole), Layer("source", moved, SOURCE_COLOUR)]
    viewer = broad_side(np.vstack([layer.points for layer in layers]))
    layers += [_axis(direction, rms_radius(moved)) for direction in result.free_directions]
    heading = "The best pose found" if failed else "After"
    nearest = "point of the target, so the target's own point spacing is part of each distance"
    note = f"From {len(moved):,} points of the moved source to the nearest {'triangle' if mesh else nearest}."
    distances = MeshSurface(mesh).closest(moved)[0] if mesh else _nearest_distances(moved, target)
    return [
        Section(heading, view=cloud_view({heading: layers}, unit, viewer)),
        distance_section("Distances", note, _distance_layer(moved, distances, result.overlap), unit, viewer),
    ]


def _around(moved: Points, target: Points, whole: Layer) -> Layer:
    """The part of a much larger target in which the source lies, so that the source is more than a dot."""
    centre, reach = np.median(moved, axis=0), _SURROUNDINGS * rms_radius(moved)
    if rms_radius(whole.points) < reach / 2:
        return whole
    near = target[np.linalg.norm(target - centre, axis=1) < reach]
    return Layer("target, near the source", near[shown_rows(len(near))], TARGET_COLOUR) if len(near) else whole


def _axis(direction: FreeDirection, radius: float) -> Layer:
    line = direction.point + np.outer(np.linspace(-2, 2, _AXIS_POINTS), direction.axis) * radius
    return Layer(f"axis of a free {direction.kind}", line, _AXIS_COLOURS[direction.kind], shaded=False)


def _nearest_distances(moved: Points, target: Points) -> np.ndarray:
    # Of a huge target, only the part around the source can be in the colours' range.
    if len(target) > _MOST_POINTS_MEASURED:
        margin = rms_radius(moved)
        near = target[((target > moved.min(axis=0) - margin) & (target < moved.max(axis=0) + margin)).all(axis=1)]
        target = near if len(near) else target[shown_rows(len(target))]
    return KDTree(target, balanced_tree=False, compact_nodes=False).query(moved)[0]


def _distance_layer(moved: Points, distances: np.ndarray, overlap: float) -> DistanceLayer:
    typical = float(np.quantile(distances, max(_LEAST_OVERLAP, overlap) / 2))
    return DistanceLayer("distance", moved, distances, max(_COLOUR_RANGE * typical, 1e-9 * rms_radius(moved)))


def _competing_poses(source: Points, target: Layer, result: Registration, unit: str) -> Section:
    best = result.transform
    alternatives = {f"Alternative {number}": pose for number, pose in enumerate(result.alternatives, 1)}
    shown = [("Best", best), *alternatives.items()][: 1 + _MOST_ALTERNATIVES_SHOWN]
    few = source[shown_rows(len(source), _POINTS_IN_AN_ALTERNATIVE)]
    choices = {name: [target, Layer("source", apply_pose(pose, few), SOURCE_COLOUR)] for name, pose in shown}
    rows = [
        (name, f"{_degrees_apart(pose, best):.1f}°", figure_text(mean_displacement(pose, best, source), unit))
        for name, pose in alternatives.items()
    ]
    return Section(
        "Competing poses",
        "These fit about as well as the best. The table gives how far each is from it.",
        table=Table(("Pose", "Rotation", "Mean movement"), rows),
        view=cloud_view(choices, unit),
        listing="\n\n".join(f"{name}\n{matrix_text(pose)}" for name, pose in alternatives.items()),
    )


def _degrees_apart(first: Pose, second: Pose) -> float:
    """The matrices may share a change of units, which this leaves out."""
    return degrees_between(np.eye(4), first @ np.linalg.inv(second))


def _before(source: Points, target: Layer, unit: str) -> Section:
    offset = np.median(target.points, axis=0) - np.median(source, axis=0)
    gap, radii = float(np.linalg.norm(offset)), rms_radius(source) + rms_radius(target.points)
    note = "The clouds as they are in their files."
    if gap > _SURROUNDINGS * radii:
        source = source + offset * (1 - 2 * radii / gap)
        note = f"In their files the clouds lie {figure_text(gap, unit)} apart, so the source is shown closer."
    return Section("Before", note, view=cloud_view({"Before": [target, Layer("source", source, SOURCE_COLOUR)]}, unit))
