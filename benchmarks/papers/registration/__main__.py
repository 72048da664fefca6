import argparse
from pathlib import Path

from benchmarks.papers.registration.runs import Study
from benchmarks.papers.registration.tables import TABLES

parser = argparse.ArgumentParser(
    prog="python -m benchmarks.papers.registration",
    description="Make the runs that a table lacks, and write it into the docs.",
)
parser.add_argument("table", nargs="?", default="all", choices=[*TABLES, "all"])
parser.add_argument("--budget", default="quick", help="quick by default, which also shortens the test sets")
parser.add_argument("--runs", type=Path, help="where the run folders are kept; outputs/study-BUDGET by default")
arguments = parser.parse_args()
study = Study((arguments.runs or Path(f"outputs/study-{arguments.budget}")).absolute(), arguments.budget)
for name, make in TABLES.items():
    if arguments.table in (name, "all"):
        make(study)
