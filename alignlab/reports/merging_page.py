"""The page of a merge: the model coloured by scan, the graph of pairs, and each scan's fit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from alignlab.core.control import ControlResidual
from alignlab.core.multiway import Edge, Merge
from alignlab.core.number_text import figure_text, unit_symbol
from alignlab.core.poses import Points, apply_pose, invert_pose
from alignlab.io.wording import counted, some
from alignlab.reports.cloud_views import broad_side
from alignlab.reports.merging import model_view, scan_colour
from alignlab.reports.page import Section, Table, write_page
from alignlab.reports.sections import section_drawing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_GROUPS_SHOWN = 4
_WORST_SCANS_SHOWN = 5
_MOST_NUMBERED = 60
_MOST_DROPPED_LISTED = 50
_TERMS = {
    "Overlap": "share of the scan that lies on the rest of its group",
    "Residual": "gap between its surfaces and the others', in the direction in which that is largest",
    "Uncertainty": "standard error of its points against the first scan, or against the site",
    "Moved": "mean distance of its points from where its starting pose put them",
    "Pairs": "number of scans that it is joined to",
}
_SECTIONS_NOTE = (
    "A slice through the model, one colour a scan. Move it, and zoom in on a wall: well-placed scans draw one line, "
    "and a misplaced scan doubles it."
)
_GRAPH_NOTE = (
    "Each scan is drawn at its centre. A grey line is a pair that overlaps in the model, darker for more overlap. A "
    "dashed red line is a pose that looked likely for its two scans alone, and that the others contradict."
)


def merge_page(
    path: Path,
    result: Merge,
    names: Sequence[str],
    placed: Sequence[Points],
    units: Sequence[str],
    unreadable: Mapping[str, str],
    control: Sequence[ControlResidual] = (),
) -> None:
    """The page of `alignlab merge --report`.

    Args:
        placed: Some points of each scan, in its group's frame.
        units: The name of each scan's unit of length, where it is known.
    """
    labels = _labels(names)
    groups = [np.flatnonzero(result.groups == group).tolist() for group in range(result.groups.max() + 1)]
    symbols = [unit_symbol(units[members[0]]) for members in groups]
    ranked = _worst_first(result)
    sections = [Section("Result", table=Table.of_facts(_facts(result, groups, labels)))]
    if unreadable:
        sections.append(Section("Left out", table=Table(["Cause"], [[cause] for cause in unreadable.values()])))
    for group, members in enumerate(groups[:_MOST_GROUPS_SHOWN]):
        worst = [scan for scan in ranked if scan in members][: _WORST_SCANS_SHOWN if len(members) > 2 else 0]
        view = model_view({scan: placed[scan] for scan in members}, labels, symbols[group], worst)
        note = "One colour a scan." + " The buttons pick out those that fit worst." * bool(worst)
        sections.append(Section("The model" if len(groups) == 1 else f"Group {group}", note, view=view))
        if len(members) > 1 and not group:
            drawing = section_drawing(
                [placed[scan] for scan in members], list(map(scan_colour, members)), symbols[group]
            )
            sections.append(Section("Plan and sections", _SECTIONS_NOTE, slices=drawing))
    joined = [members for members in groups[:_MOST_GROUPS_SHOWN] if len(members) > 1]
    if joined:
        graphs = [_graph(members, result, placed, len(groups) > 1) for members in joined]
        sections.append(Section("Pairs", _GRAPH_NOTE, images=graphs))
    sections.append(_scan_table(result, ranked, labels, symbols))
    units_of = [symbols[group] for group in result.groups]
    if control:
        sections.append(_control_table(control, labels, units_of))
    if used := [edge for edge in result.edges if edge.used]:
        sections.append(_pair_table(used, labels, units_of))
    if dropped := sorted((edge for edge in result.edges if not edge.used), key=lambda edge: -edge.confidence):
        sections.append(_dropped_table(dropped, labels))
    write_page(path, f"Merge of {counted(len(names), 'scan')}", sections)


def _labels(names: Sequence[str]) -> list[str]:
    """The scan's number and its name, without the folder unless another scan has the same."""
    uses = Counter(Path(name).name for name in names)
    names = [Path(name).name if uses[Path(name).name] == 1 else name for name in names]
    return [name if name == f"scan {number}" else f"{number}: {name}" for number, name in enumerate(names)]


def _worst_first(result: Merge) -> list[int]:
    """Scans outside the largest group, and then by the residual over the overlap: far off, or barely held."""
    badness = np.divide(
        result.residuals, result.overlaps, np.full(len(result.groups), np.inf), where=result.overlaps > 0
    )
    return np.lexsort((-badness, -result.groups)).tolist()


def _facts(result: Merge, groups: Sequence[Sequence[int]], labels: Sequence[str]) -> dict[str, str]:
    used = sum(edge.used for edge in result.edges)
    facts = {
        "groups": "1, which holds every scan" if len(groups) == 1 else f"{len(groups):,}, which do not connect",
        "pairs": f"{used:,} in the model, and {len(result.edges) - used:,} dropped",
    }
    for group, members in enumerate(groups if len(groups) > 1 else ()):
        facts[f"group {group}"] = f"{counted(len(members), 'scan')} ({some([labels[scan] for scan in members])})"
    return facts


def _graph(members: Sequence[int], result: Merge, placed: Sequence[Points], is_titled: bool) -> "Figure":
    from matplotlib.collections import LineCollection

    from alignlab.reports.charts import new_chart

    centres = np.array([np.median(placed[scan], axis=0) for scan in members])
    # Two or three centres have no broad side of their own.
    viewer = broad_side(centres if len(members) > 3 else np.vstack([placed[scan] for scan in members]))
    places = dict(zip(members, apply_pose(invert_pose(viewer), centres)[:, :2], strict=True))
    figure, axes = new_chart("", "")
    figure.set_figheight(figure.get_figwidth())
    own = [edge for edge in result.edges if edge.source in places and edge.target in places]
    for used, style in ((True, "solid"), (False, "dashed")):
        edges = [edge for edge in own if edge.used == used]
        colours = [(0.2, 0.24, 0.3, 0.1 + 0.6 * edge.overlap) if used else (0.8, 0.1, 0.1, 0.8) for edge in edges]
        lines = [(places[edge.source], places[edge.target]) for edge in edges]
        axes.add_collection(LineCollection(lines, colors=colours, linestyles=style, linewidths=0.8))
    is_numbered = len(members) <= _MOST_NUMBERED
    x, y = np.array(list(places.values())).T
    fills = np.array(list(map(scan_colour, members))) / 255
    axes.scatter(x, y, s=260 if is_numbered else 25, c=fills, edgecolors="white", zorder=3)
    for scan in members if is_numbered else ():
        axes.annotate(str(scan), places[scan], ha="center", va="center_baseline", size=10)
    axes.set_title(f"Group {result.groups[members[0]]}" if is_titled else "", size="medium")
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.06)
    axes.set_axis_off()
    return figure


def _scan_table(result: Merge, ranked: Sequence[int], labels: Sequence[str], symbols: Sequence[str]) -> Section:
    ends = [scan for edge in result.edges if edge.used for scan in (edge.source, edge.target)]
    pairs = np.bincount(ends, minlength=len(labels)) if ends else np.zeros(len(labels), int)
    lengths = {"Residual": result.residuals, "Uncertainty": result.uncertainties, "Moved": result.moved}
    lengths = {name: values for name, values in lengths.items() if not np.isnan(values).all()}
    rows = [
        (
            labels[scan],
            f"{result.overlaps[scan]:.1%}",
            *(
                _length(values[scan] if pairs[scan] else np.nan, symbols[result.groups[scan]])
                for values in lengths.values()
            ),
            pairs[scan],
            result.groups[scan],
        )
        for scan in ranked
    ]
    note = "Scans outside the largest group come first, and then those with most residual for their overlap."
    table = Table(("Scan", "Overlap", *lengths, "Pairs", "Group"), rows)
    return Section("Scans, worst first", note, table, terms={key: _TERMS[key] for key in table.header if key in _TERMS})


def _pair_table(used: Sequence[Edge], labels: Sequence[str], units: Sequence[str]) -> Section:
    rows = [
        (labels[edge.source], labels[edge.target], f"{edge.overlap:.1%}", _length(edge.residual, units[edge.target]))
        for edge in sorted(used, key=lambda edge: -edge.residual)
    ]
    note = "Every pair that holds the model together, the largest gap first. The overlap is that of the smaller scan."
    return Section("Pairs, worst first", note, Table(("Scan", "With", "Overlap", "Residual"), rows))


def _control_table(control: Sequence[ControlResidual], labels: Sequence[str], units: Sequence[str]) -> Section:
    rows = [
        (
            each.point,
            labels[each.scan],
            *(_length(value, units[each.scan]) for value in (*each.offset, each.residual)),
            "left out" if each.is_outlier else "" if np.isfinite(each.residual) else "not checked",
        )
        for each in sorted(control, key=lambda each: not each.is_outlier)
    ]
    note = "Each pick, less the point's site coordinates, or else less the median of its picks."
    return Section("Control points", note, Table(("Point", "Scan", "x", "y", "z", "Residual", "Remark"), rows))


def _length(value: float, unit: str) -> str:
    return figure_text(value, unit) if np.isfinite(value) else "not fixed" * bool(np.isinf(value))


def _dropped_table(dropped: Sequence[Edge], labels: Sequence[str]) -> Section:
    listed = dropped[:_MOST_DROPPED_LISTED]
    rows = [(labels[edge.source], labels[edge.target], f"{edge.confidence:.1%}") for edge in listed]
    note = f"Poses that the model does not agree with: the likeliest {len(listed):,} of {len(dropped):,}."
    return Section("Dropped pairs", note, Table(("Source", "Target", "Confidence, as a pair alone"), rows))
