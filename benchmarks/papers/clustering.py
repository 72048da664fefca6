"""The LCASS paper's table, and `auto` beside it: `python -m benchmarks.papers.clustering --budget paper`."""

import argparse
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Memory
from sklearn.base import clone

from alignlab.api.models import load_solver
from alignlab.lightning_modules.clustering import agreement
from alignlab.reports.tables import fill_section, markdown_table, write_csv
from alignlab.runner.configs import Configs, build
from alignlab.runner.job import plan_job
from alignlab.solvers.clustering.common.affinity import affinity_of
from alignlab.solvers.clustering.common.estimator import fit_copy
from alignlab.solvers.clustering.common.spectral import normalised_cuts
from benchmarks.trials import KEPT_IN

SETS = {"orl": "ORL", "yaleb": "Yale B", "ar": "AR", "coil20": "COIL-20"}
METHODS = ("ssc", "lrr", "lsr", "cass", "lcass")
GRAPHS = {"plain": None, "top-6": 6}
# Every method's penalty is tried at these multiples of its default.
GRID = (0.2, 1.0, 5.0)
# The cost grows with the cube of the size, so large subsets get a fifth of the draws, and the largest no grid.
_MOST_FOR_EVERY_DRAW, _MOST_FOR_THE_GRID = 500, 1300
ROOT = Path(__file__).parents[2]
DOC = ROOT / "docs/results/clustering.md"
RESULTS = ROOT / "benchmarks/results"

remember = Memory(KEPT_IN, verbose=0).cache


def dataset(name: str, budget: str, *overrides: str) -> Any:
    return build(plan_job([f"experiment={name}_clustering", f"budget={budget}", *overrides], Configs()).config["data"])


def _problems(budget: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, title in SETS.items():
        data = dataset(name, budget)
        for problem in map(data.test_problem, range(data.test_size())):
            if len(problem["labels"]) <= _MOST_FOR_EVERY_DRAW or problem["draw"] < math.ceil(data.subsets / 5):
                yield title, problem


@remember
def _self_expressive(solver: Any, problem: dict[str, Any]) -> list[dict[str, Any]]:
    """One matrix of coefficients serves both graphs."""
    started = time.process_time()
    coefficients = solver.coefficients(problem["samples"])
    rows = {graph: {"graph": graph, "cpu_seconds": time.process_time() - started} for graph in GRAPHS}
    for graph, keep in GRAPHS.items():
        rows[graph] |= agreement(
            problem["labels"], normalised_cuts(affinity_of(coefficients, keep), problem["classes"])
        )
    return list(rows.values())


@remember
def _auto(solver: Any, problem: dict[str, Any]) -> list[dict[str, Any]]:
    started = time.process_time()
    labels = fit_copy(solver, problem["samples"], problem["classes"], seed=0).labels_
    return [{"graph": "own", "cpu_seconds": time.process_time() - started, **agreement(problem["labels"], labels)}]


def measure(budget: str, most_images: int | None = None) -> pd.DataFrame:
    solvers = {method: load_solver(method, "clustering") for method in (*METHODS, "auto")}
    rows = []
    for title, problem in _problems(budget):
        place = {"set": title, "classes": problem["classes"], "draw": problem["draw"]}
        print(*place.values(), flush=True)
        if most_images is not None and len(problem["labels"]) > most_images:
            continue
        for method, solver in solvers.items():
            if method == "auto":
                rows += [{**place, "method": method, "factor": 1.0, **row} for row in _auto(solver, problem)]
                continue
            for factor in GRID if len(problem["labels"]) <= _MOST_FOR_THE_GRID else [1.0]:
                scaled = clone(solver).set_params(penalty=factor * solver.penalty)
                rows += [
                    {**place, "method": method, "factor": factor, **row} for row in _self_expressive(scaled, problem)
                ]
    return pd.DataFrame(rows)


def _tuned(cell: pd.DataFrame) -> pd.DataFrame:
    return cell[cell["factor"] == cell.groupby("factor")["accuracy"].mean().idxmax()]


def _table(rows: pd.DataFrame, methods: tuple[str, ...]) -> str:
    """Each cell is at the best of the factors that `rows` holds."""
    lines = []
    for (title, classes), line in rows.groupby(["set", "classes"], sort=False):
        cells = {
            key: 100 * _tuned(cell).set_index("draw")["accuracy"] for key, cell in line.groupby(["method", "graph"])
        }
        means = [" / ".join(f"{cell.mean():.1f}" for key, cell in cells.items() if key[0] == name) for name in methods]
        lead = " / ".join(_mean_and_error(cells["lcass", graph] - cells["cass", graph]) for graph in GRAPHS)
        lines.append(
            [f"{title}, {classes}", line["draw"].nunique(), *means[: len(METHODS)], lead, *means[len(METHODS) :]]
        )
    extra = [f"`{name}`" for name in methods[len(METHODS) :]]
    return markdown_table(["Set, classes", "Subsets", *map(str.upper, METHODS), "LCASS less CASS", *extra], lines)


def _mean_and_error(differences: pd.Series) -> str:
    return f"{differences.mean():+.1f}" + (f" ± {differences.sem():.1f}" if len(differences) > 2 else "")


def publish(rows: pd.DataFrame) -> None:
    cells = rows.groupby(["set", "classes", "method", "factor", "graph"], sort=False)
    summary = cells[["accuracy", "nmi", "ari", "cpu_seconds"]].mean().assign(accuracy_sd=cells["accuracy"].std())
    write_csv(summary.assign(subsets=cells.size()).round(3).reset_index(), RESULTS / "clustering_paper.csv")
    fill_section(DOC, "defaults", _table(rows[rows["factor"] == 1], (*METHODS, "auto")))
    on_grid = rows.groupby(["set", "classes"])["factor"].transform("nunique") > 1
    fill_section(DOC, "tuned", _table(rows[on_grid], METHODS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers.clustering", description=__doc__)
    parser.add_argument("--budget", default="quick")
    parser.add_argument("--most-images", type=int, metavar="N", help="leave out larger sets, to save time")
    arguments = parser.parse_args()
    publish(measure(arguments.budget, arguments.most_images))
