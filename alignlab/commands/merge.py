"""`alignlab merge`: many scans in; their poses and one model out."""

import math
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

from alignlab.commands.messages import progress_on_stderr, tell
from alignlab.commands.register import EXIT_CODES, FORMATS, LONG_SECONDS, add_survey_arguments, control_lines
from alignlab.core.json_text import as_json
from alignlab.core.number_text import figure_text
from alignlab.io.wording import counted, some

if TYPE_CHECKING:
    from alignlab.api.merging.result import MergedScans

HELP = "join many scans, in any order and any poses, into one model"
_OPTIONS = (
    "init",
    "control",
    "level",
    "colour",
    "range",
    "method",
    "config_dir",
    "seed",
    "poses",
    "matrices",
    "report",
    "voxel",
    "intrinsics",
    "depth_scale",
    "encoding",
    "processes",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        f"{FORMATS} Depth images are 16-bit PNG. Exit code: 0 one group, 3 several groups, 4 no two scans connect "
        "(each group is written), 1 bad input. A run that is killed goes on from the pairs that it finished."
    )
    add = parser.add_argument
    add("scans", nargs="+", type=Path, metavar="SCANS", help="files and folders; the first scan stays where it is")
    add("-o", "--output", type=Path, metavar="MODEL", help="write all points, in the format of this extension")
    add("--voxel", type=float, metavar="SIZE", help="thin the model to one point in each cube of this side")
    add("--poses", type=Path, metavar="FILE.json", help="write the result: each scan's matrix and group, and the pairs")
    add("--matrices", type=Path, metavar="FOLDER", help="write each scan's 4 x 4 matrix as NAME.pose.txt")
    add("--report", type=Path, metavar="FILE.html", help="write a page with the model, the pairs and each scan's fit")
    add("--json", action="store_true", help="print the result as JSON, and nothing else")
    add("--init", metavar="POSES", help="starting poses: a file, a folder of matrices, or `none` to ignore stored ones")
    add_survey_arguments(parser)
    add("--method", default="auto", metavar="M", help="a further method, whose poses are verified with those of auto")
    add("--intrinsics", metavar="FILE|FX,FY,CX,CY", help="of depth images (default: a file beside them)")
    add("--depth-scale", type=float, metavar="N", help="depth values to a metre (default: as that file says, or 1000)")
    add("--encoding", metavar="NAME", help="of text files' labels, such as cp1251 (default: Unicode, else cp1252)")
    add("--seed", type=int, default=0, metavar="N", help="fixes every random choice (default: 0)")
    add(
        "--processes",
        type=int,
        metavar="N",
        help="how many files or pairs are worked on at once (default: one a core, from 8 scans up)",
    )


def execute(arguments: Namespace) -> int:
    from alignlab.api.merging import merge

    with progress_on_stderr(after_seconds=LONG_SECONDS):
        result = merge(arguments.scans, arguments.output, **{name: getattr(arguments, name) for name in _OPTIONS})
    is_saved = arguments.output or arguments.poses or arguments.matrices
    print(as_json(result.as_dict()) if arguments.json else _as_text(result, with_matrices=not is_saved))
    groups = result.members
    if len(groups) > 1:
        tell(f"the scans do not all connect, and form {len(groups):,} groups")
        for group, members in enumerate(groups):
            place = f" in {result.models[group]}" if result.models else ""
            print(f"  group {group}{place}: {some([result.names[scan] for scan in members])}", file=sys.stderr)
    if result.unreadable:
        tell(f"left out, as they cannot be used: {some(list(result.unreadable))}")
        return 1
    return EXIT_CODES["sure" if len(groups) == 1 else "ambiguous" if len(groups[0]) > 1 else "failed"]


def _as_text(result: "MergedScans", with_matrices: bool) -> str:
    from alignlab.reports.tables import matrix_text

    pairs = counted(sum(edge.used for edge in result.edges), "pair")
    lines = [f"{counted(len(result.names), 'scan')} in {counted(len(result.members), 'group')}, joined by {pairs}"]
    lengths = {"residual": result.residuals, "uncertainty": result.uncertainties, "moved": result.moved}
    lengths = {heading: values for heading, values in lengths.items() if not all(map(math.isnan, values))}
    lines.append(f"scan  group  overlap  {'  '.join(f'{heading:>8}' for heading in lengths)}  name")
    for number, name in enumerate(result.names):
        cells = ("" if math.isnan(values[number]) else figure_text(values[number]) for values in lengths.values())
        figures = "  ".join(cell.rjust(max(len(heading), 8)) for cell, heading in zip(cells, lengths, strict=True))
        lines.append(f"{number:4}  {result.groups[number]:5}  {result.overlaps[number]:7.1%}  {figures}  {name}")
    lines += control_lines(result.control, result.names)
    for name, pose in zip(result.names, result.poses, strict=True) if with_matrices else ():
        lines += [f"{name}:", indent(matrix_text(pose), "  ")]
    return "\n".join(lines)
