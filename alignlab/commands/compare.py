"""`alignlab compare`: a scan and a mesh or another scan in; the distances and their statistics out."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alignlab.commands.messages import tell
from alignlab.commands.register import FORMATS, progress_for
from alignlab.core.json_text import as_json
from alignlab.core.number_text import figure_text

if TYPE_CHECKING:
    from alignlab.inspection.comparison import Comparison

HELP = "measure how far each point of a scan lies from a mesh or another scan"
NOTHING_MEASURED, OUT_OF_TOLERANCE = 4, 5
_REGIONS_PRINTED = 3


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        f"{FORMATS} Lengths are in the target's unit. Exit code: 0 measured, and within any tolerance; "
        f"{OUT_OF_TOLERANCE} out of tolerance, or too little checked; "
        f"{NOTHING_MEASURED} no pose, or no point could be measured; 1 bad input."
    )
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="the cloud to measure, or a mesh to measure at its vertices")
    add("target", type=Path, metavar="TARGET", help="the mesh or cloud to measure from")
    add("-o", "--output", type=Path, metavar="FILE", help="write the source with a distance field and colours")
    add("--tolerance", type=float, metavar="T", help="the largest distance, either way, that is acceptable")
    add("--min-share", type=float, metavar="PERCENT", help="of the points that must be within it (default: 100)")
    add("--min-coverage", type=float, metavar="PERCENT", help="of the target's area that must be checked (default: 5)")
    add("--positive", metavar="up|X,Y,Z", help="the side with positive distances (default: outside, or the scanner's)")
    add("--max-distance", type=float, metavar="D", help="leave out points farther than this, such as a fixture's")
    add("--register", action="store_true", help="align the source first")
    add("--init", type=Path, metavar="FILE", help="a matrix to move the source by; with --register, a first guess")
    add("--scale", type=float, metavar="S", help="multiply the source by S (default: by the files' units, else 1)")
    add("--seed", type=int, default=0, metavar="N", help="fixes the random choices of --register (default: 0)")
    add("--report", type=Path, metavar="FILE.html", help="write a page with a colour map and the worst regions")
    add("--json", action="store_true", help="print the statistics as JSON, and nothing else")


def execute(arguments: Namespace) -> int:
    from alignlab.api.deviations import compare
    from alignlab.core.errors import InputError
    from alignlab.io.destinations import check_destinations

    limits = {name: value for name in ("min_share", "min_coverage") if (value := getattr(arguments, name)) is not None}
    if limits and arguments.tolerance is None:
        raise InputError(f"--{min(limits).replace('_', '-')} needs a --tolerance")
    clouds = [arguments.source, arguments.target]
    outputs = [path for path in (arguments.output, arguments.report) if path]
    check_destinations(outputs, [*clouds, *filter(None, [arguments.init])])
    with progress_for(clouds):
        options = {
            name: getattr(arguments, name) for name in ("max_distance", "init", "scale", "seed", "positive")
        } | limits
        result = compare(
            arguments.source, arguments.target, arguments.tolerance, arguments.register, arguments.output, **options
        )
        facts = _facts(result)
        if arguments.report and result.measured:
            from alignlab.reports.deviations import deviation_page

            deviation_page(arguments.report, f"{arguments.source.name} against {arguments.target.name}", facts, result)
    print(as_json(_values(result)) if arguments.json else _as_text(result, facts))
    if not result.measured:
        tell(f"{_why_nothing_is_measured(result)}, so nothing is written")
        return NOTHING_MEASURED
    return OUT_OF_TOLERANCE if result.passed is False else 0


def _why_nothing_is_measured(result: "Comparison") -> str:
    if result.registration is None:
        return "no point has the target's surface opposite it and within reach (--register aligns the source first)"
    if result.registration.verdict == "failed":
        return f"no pose was found ({result.registration.reason})"
    return "no point has the target's surface opposite it"


def _values(result: "Comparison") -> dict[str, Any]:
    names = (
        *("measured", "unmatched", "strays", "signed", "mean", "rms", "minimum", "maximum", "percentiles"),
        *("coverage", "cut", "fill", "tolerance", "within_tolerance", "passed"),
    )
    return {
        "points": len(result.distances),
        **{name: getattr(result, name) for name in names},
        "significant": int(result.significant.sum()),
        "level_of_detection": _median_level(result),
        "regions": [asdict(region) for region in result.regions],
        "registration": result.registration and asdict(result.registration),
    }


def _median_level(result: "Comparison") -> float:
    import numpy as np

    return float(np.nanmedian(result.level_of_detection)) if result.measured else np.nan


def _facts(result: "Comparison") -> dict[str, str]:
    facts = {}
    if registration := result.registration:
        facts["registration"] = registration.verdict + (f" ({registration.reason})" if registration.reason else "")
    facts["measured"] = f"{result.measured:,} of {len(result.distances):,} points"
    if not result.measured:
        return facts
    if result.unmatched:
        facts["unmatched"] = f"{result.unmatched:,} points lie where the target has nothing"
    facts["coverage"] = f"{_rounded_down(result.coverage + 1e-9, 1, 1):g}% of the target"
    facts["unit"] = result.unit or "that of the target's coordinates"
    facts["mean"] = figure_text(result.mean, signed=result.signed) + " (distances have no sign)" * (not result.signed)
    facts["RMS"] = figure_text(result.rms)
    facts["range"] = f"{figure_text(result.minimum)} to {figure_text(result.maximum)}"
    facts["percentiles"] = ", ".join(
        f"{share}% within {figure_text(size)}" for share, size in result.percentiles.items()
    )
    if result.measurement.level_of_detection is not None:
        share = 100 * result.significant.sum() / result.measured
        facts["significant"] = (
            f"{share:.1f}% exceed their level of detection, about {figure_text(_median_level(result))}"
        )
    if result.signed and (result.cut or result.fill):
        facts["volumes"] = f"cut {figure_text(result.cut)}, fill {figure_text(result.fill)}"
    if result.strays:
        facts["strays"] = f"{result.strays:,} isolated points beyond the tolerance are set aside"
    if result.tolerance is not None:
        beyond, judged = result.counts
        within = (
            f"{_rounded_down(judged - beyond, judged, 2):g}% within {result.tolerance:g}, and {beyond:,} points beyond"
        )
        lacking = f", under the {result.min_coverage:g}% needed" * (100 * result.coverage < result.min_coverage - 1e-9)
        facts["tolerance"] = f"{'pass' if result.passed else 'fail'}: {within}; coverage {facts['coverage']}{lacking}"
    return facts


def _rounded_down(part: float, whole: int, decimals: int) -> float:
    """As a percentage, so that a part with one point out never shows 100%."""
    return 10 ** (2 + decimals) * part // max(whole, 1) / 10**decimals


def _as_text(result: "Comparison", facts: dict[str, str]) -> str:
    lines = [f"{name}: {value}" for name, value in facts.items()]
    for number, region in enumerate(result.regions[:_REGIONS_PRINTED], 1):
        lines.append(
            f"region {number}: {figure_text(region.peak, signed=True)} at {region.place_text}, {region.size_text}"
        )
    return "\n".join(lines)
