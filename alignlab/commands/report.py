"""`alignlab report`: one comparison of the runs under a folder."""

import argparse
from pathlib import Path

HELP = "compare the finished runs under a folder, on one page and as LaTeX and Markdown"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--metrics", metavar="A,B", default="", help="the metrics to show, in place of the usual ones")
    parser.add_argument(
        "--against", metavar="ROW", help="test every row against this one, pair by pair: a model, or COLUMN=VALUE,..."
    )


def execute(arguments: argparse.Namespace) -> int:
    from alignlab.reports.comparison import compare_runs
    from alignlab.runner.run_folder import finished_runs

    metrics = arguments.metrics.replace(",", " ").split()
    compare_runs(finished_runs(arguments.folder), arguments.folder, metrics=metrics, against=arguments.against)
    return 0
