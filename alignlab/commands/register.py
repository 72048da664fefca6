"""`alignlab register`: two files in; the pose, a verdict and the moved source out."""

import logging
import math
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

from alignlab.commands import register_pairs
from alignlab.commands.messages import progress_on_stderr, tell
from alignlab.core.json_text import as_json
from alignlab.core.number_text import figure_text

if TYPE_CHECKING:
    from alignlab.core.control import ControlResidual
    from alignlab.core.registration import FreeDirection, Registration

HELP = "find the pose that puts one point cloud or mesh onto another"
FORMATS = (
    "Formats: PLY, PCD, LAS, LAZ, E57, XYZ, XYZN, XYZRGB, ASC, PTS, TXT, CSV, NPY, OFF, OBJ, STL; "
    "and, as input only, PTX, GLB, STEP, KITTI's BIN and COLMAP's points3D.txt."
)
EXIT_CODES = {"sure": 0, "ambiguous": 3, "failed": 4}
# A job shows its progress from the start if its files are this large, and otherwise once it has run this long.
LARGE_BYTES = 20_000_000
LONG_SECONDS = 3.0
# Less than this is the tail of the noise.
SHOWN_CHANGE = 0.002

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        f"{FORMATS} Exit code: 0 sure, 3 ambiguous (the best pose is written), 4 failed (only the report is "
        "written), 1 bad input."
    )
    add = parser.add_argument
    add("source", nargs="?", type=Path, metavar="SOURCE", help="the cloud or mesh to move")
    add("target", nargs="?", type=Path, metavar="TARGET", help="the cloud or mesh that stays")
    add("more", nargs="*", help=SUPPRESS)
    add("-o", "--output", type=Path, metavar="ALIGNED", help="write the moved source, in the format of this extension")
    add("--json", action="store_true", help="print the result as JSON, and nothing else")
    add("--matrix", type=Path, metavar="FILE", help="write the 4 x 4 matrix: as text, or as .csv, .json or .npy")
    add("--report", type=Path, metavar="FILE.html", help="write a page with 3-D views and distances, even on failure")
    add("--method", default="auto", metavar="M", help="a model's name or a checkpoint (default: auto)")
    add("--init", type=Path, metavar="FILE", help="a first guess, as this command saves or prints it")
    add("--scale", type=_scale, metavar="S", help="multiply the source by S, or `auto` (default: by the files' units)")
    add("--encoding", metavar="NAME", help="of text files' labels, such as cp1251 (default: Unicode, else cp1252)")
    add("--seed", type=int, default=0, metavar="N", help="fixes every random choice (default: 0)")
    add("--no-refine", dest="refine", action="store_false", help="skip fine registration")
    add_survey_arguments(parser)
    register_pairs.add_arguments(parser)


def add_survey_arguments(parser: ArgumentParser) -> None:
    """Those that `merge` has too."""
    add = parser.add_argument
    add("--level", action="store_true", help="z is vertical in every scan: rotate only about it")
    add("--no-colour", dest="colour", action="store_false", help="use the shapes alone, not colour or intensity")
    add("--control", type=Path, metavar="POINTS.csv", help="named points picked in the scans: point, scan, x, y, z")
    add("--range", metavar="MIN,MAX", help="fit only the points this far from the scanner; all are written")
    add("--config-dir", type=Path, metavar="FOLDER", help="your own configs, for a method that is defined there")


def control_lines(control: Sequence["ControlResidual"], names: Sequence[str]) -> list[str]:
    """A line for each pick that something checks."""
    checked = [each for each in control if not math.isnan(each.residual)]
    rows = (
        f"  {each.point} in {names[each.scan]}: {figure_text(each.residual)}{', left out' * each.is_outlier}"
        for each in checked
    )
    return ["control points:", *rows] if checked else []


def _scale(text: str) -> float | str:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise ArgumentTypeError(f"must be a number or auto, not {text!r}") from None


def execute(arguments: Namespace) -> int:
    from alignlab.io.destinations import check_destinations

    register_pairs.check_usage(arguments)
    if arguments.pairs:
        return register_pairs.execute(arguments, EXIT_CODES)
    clouds = [arguments.source, arguments.target]
    checkpoints = [path for path in (Path(arguments.method), Path(arguments.method, "model.ckpt")) if path.is_file()]
    outputs = [path for path in (arguments.output, arguments.matrix, arguments.report) if path]
    check_destinations(outputs, [*clouds, *checkpoints, *filter(None, [arguments.init, arguments.control])])
    with progress_for(clouds):
        result = _register_and_write(arguments)
    print(as_json(asdict(result)) if arguments.json else _as_text(result))
    if result.verdict == "failed":
        written = "only the report" if arguments.report else "nothing"
        tell(f"no pose was found, so {written} is written: {result.reason}")
    return EXIT_CODES[result.verdict]


def _register_and_write(arguments: Namespace) -> "Registration":
    from alignlab.api.registration import RegistrationJob
    from alignlab.io.clouds import check_writable, read_cloud, write_cloud
    from alignlab.io.clouds.matrices import write_matrix
    from alignlab.io.scans.control import read_control

    options = {name: getattr(arguments, name) for name in ("level", "colour", "range", "config_dir")}
    job = RegistrationJob(
        arguments.method, arguments.refine, arguments.init, arguments.seed, arguments.scale, **options
    )
    control = read_control(arguments.control, arguments.encoding) if arguments.control else None
    logger.info("reading %s", arguments.source)
    cloud = read_cloud(arguments.source, arguments.encoding)
    if arguments.output:
        check_writable(arguments.output, cloud)
    source = job.prepare(cloud, str(arguments.source))
    target = job.prepare(arguments.target, "the target", arguments.encoding)
    result = job.solve(source, target, control)
    found = result.verdict != "failed"
    # The cloud goes first: its format may still refuse it, and then nothing else should be left behind.
    if found and arguments.output:
        logger.info("writing %s", arguments.output)
        write_cloud(arguments.output, cloud.moved(result.transform, target.crs))
    if found and arguments.matrix:
        write_matrix(arguments.matrix, result.transform)
    if arguments.report:
        from alignlab.reports.pair_page import pair_page

        logger.info("writing %s", arguments.report)
        title = f"{arguments.source.name} onto {arguments.target.name}"
        facts = _facts(result) | {"method": arguments.method}
        unit = target.crs.units[0].name if target.crs and target.crs.units else ""
        pair_page(arguments.report, title, facts, source.points, target.points, result, unit, target.mesh)
    return result


def progress_for(files: list[Path]) -> AbstractContextManager[None]:
    is_large = sum(path.stat().st_size for path in files) >= LARGE_BYTES
    return progress_on_stderr(after_seconds=0 if is_large else LONG_SECONDS)


def _as_text(result: "Registration") -> str:
    from alignlab.reports.tables import matrix_text

    lines = [f"{name}: {value}" for name, value in _facts(result).items()]
    lines += control_lines(result.control, ["the source"])
    if result.verdict != "failed":
        lines += ["transform:", indent(matrix_text(result.transform), "  ")]
    for number, pose in enumerate(result.alternatives, 1):
        lines += [f"alternative {number}:", indent(matrix_text(pose), "  ")]
    return "\n".join(lines)


def _facts(result: "Registration") -> dict[str, str]:
    verdict = f"{result.verdict} ({result.reason})" if result.reason else result.verdict
    facts = {"verdict": verdict}
    if not math.isnan(result.confidence):
        facts["confidence"] = f"{result.confidence:.1%}"
    facts |= {"overlap": f"{result.overlap:.1%}", "residual": figure_text(result.residual)}
    if result.changed >= SHOWN_CHANGE:
        facts["changed"] = f"{result.changed:.1%} of the overlap lies off the target by more than the noise"
    if result.scale != 1:
        facts["scale"] = f"{result.scale:.10g}"
    if result.free_directions:
        facts["free directions"] = "; ".join(map(_direction_text, result.free_directions))
    return facts


def _direction_text(direction: "FreeDirection") -> str:
    axis = ", ".join(f"{value:z.3f}" for value in direction.axis)
    point = ", ".join(f"{value:z.10g}" for value in direction.point)
    return f"slide along ({axis})" if direction.kind == "slide" else f"spin about ({axis}) through ({point})"
