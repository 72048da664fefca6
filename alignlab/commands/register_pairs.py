"""`alignlab register --pairs`: a list of pairs in; a table of poses and verdicts out."""

import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from alignlab.commands.messages import progress_on_stderr, tell

_MOST_CAUSES_PRINTED = 10


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("many pairs", "alignlab register --pairs PAIRS.csv -o RESULTS.csv").add_argument
    add("--pairs", type=Path, metavar="PAIRS.csv", help="a table with the columns source and target")
    add("--processes", type=int, metavar="N", help="how many pairs run at once (default: one a core, from 8 pairs up)")
    parser.set_defaults(usage_error=parser.error)


def check_usage(arguments: Namespace) -> None:
    if arguments.more or (arguments.source and not arguments.target and arguments.source.is_dir()):
        arguments.usage_error("register takes two clouds; for more, use: alignlab merge SCANS... -o MODEL")
    if not arguments.pairs:
        if not arguments.target:
            arguments.usage_error("give SOURCE and TARGET, or --pairs")
        if arguments.processes is not None:
            arguments.usage_error("--processes needs --pairs")
    elif arguments.source or arguments.json or arguments.matrix or arguments.report or arguments.control:
        arguments.usage_error(
            "SOURCE, TARGET, --control, --json, --matrix and --report are for one pair, not for --pairs"
        )
    elif not arguments.output:
        arguments.usage_error("--pairs needs -o RESULTS.csv")


def execute(arguments: Namespace, exit_codes: Mapping[str, int]) -> int:
    """Exits with 1 if any pair has a bad file, and otherwise with the code of the worst verdict."""
    from alignlab.api.many_pairs import ERROR, register_pairs

    names = ("method", "refine", "init", "seed", "scale", "level", "colour", "range", "config_dir", "encoding")
    shared = {name: getattr(arguments, name) for name in names}
    # One bar stands for the steps of all pairs.
    with progress_on_stderr(after_seconds=math.inf):
        table = register_pairs(arguments.pairs, output=arguments.output, processes=arguments.processes, **shared)
    verdicts = table["verdict"].value_counts()
    causes = table["reason"][table["verdict"] == ERROR].unique()
    for cause in causes[:_MOST_CAUSES_PRINTED]:
        tell(cause)
    counts = ", ".join(f"{verdicts[name]:,} {name}" for name in (*exit_codes, ERROR) if name in verdicts)
    # The table itself may be going to standard output.
    print(f"{counts}; written to {arguments.output}", file=sys.stderr)
    return 1 if len(causes) else max(exit_codes[verdict] for verdict in verdicts.index)
