"""The LCASS paper's table, and `auto` beside it: `python -m benchmarks.papers.clustering --budget paper`."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from benchmarks.experiments import OPTIONS, run
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table

SETS = {"orl": "ORL", "yaleb": "Yale B", "ar": "AR", "coil20": "COIL-20"}
METHODS = ("ssc", "lrr", "lsr", "cass", "lcass")
GRAPHS = {"plain": "null", "top-6": 6}
# Every method's penalty is tried at these multiples of its default.
GRID = (0.2, 1.0, 5.0)
# The cost grows with the cube of the size, so large subsets get a fifth of the draws, and the largest no grid.
_MOST_FOR_EVERY_DRAW, _MOST_FOR_THE_GRID = 500, 1300

# The draws of one method, at one multiple of its penalty, on one graph.
Scores = dict[tuple[str, float, str], pd.DataFrame]


def defaults(settings: Settings) -> Iterator[Row]:
    for place, _, problem in _subsets(settings):
        auto = {("auto", 1.0, "own"): run(settings, *problem).samples}
        yield from _summaries(place, _scores(settings, problem, [1.0]) | auto)


def tuned(settings: Settings) -> Iterator[Row]:
    for place, images, problem in _subsets(settings):
        if images <= _MOST_FOR_THE_GRID:
            yield from _summaries(place, _scores(settings, problem, settings.pick(GRID, smoke=GRID[:1])))


def _subsets(settings: Settings) -> Iterator[tuple[Row, int, list[str]]]:
    """For each set and number of classes: its labels, its number of images, and its experiment with overrides."""
    for name, title in settings.pick(SETS, smoke={"demo": "Lit surfaces"}).items():
        survey = run(settings, f"{name}_clustering", "data.subsets=1")
        draws = survey.config["budget"]["clustering"]["subsets"]
        for classes, images in survey.samples[["classes", "samples"]].itertuples(index=False):
            if images <= (settings.options.most_images or math.inf):
                subsets = draws if images <= _MOST_FOR_EVERY_DRAW else math.ceil(draws / 5)
                problem = [f"{name}_clustering", f"data.classes=[{classes}]", f"data.subsets={subsets}"]
                yield {"set": title, "classes": classes}, images, problem


def _scores(settings: Settings, problem: list[str], factors: Sequence[float]) -> Scores:
    scores = {}
    for method in settings.pick(METHODS, smoke=("cass", "lcass")):
        for graph, keep in settings.few(GRAPHS.items()):
            chosen = [*problem, f"model={method}", f"model.keep={keep}"]
            penalty = run(settings, *chosen).config["model"]["penalty"]
            for factor in factors:
                scaled = [] if factor == 1 else [f"model.penalty={factor * penalty}"]
                scores[method, factor, graph] = run(settings, *chosen, *scaled).samples
    return scores


def _summaries(place: Row, scores: Scores) -> Iterator[Row]:
    """Means over the draws. LCASS's best factor also gets its lead over CASS's best, paired by draw, in points."""

    def best(method: str, graph: str) -> pd.DataFrame:
        tried = (draws for key, draws in scores.items() if key[0] == method and key[2] == graph)
        return max(tried, key=lambda draws: draws["accuracy"].mean())

    for (method, factor, graph), draws in scores.items():
        figures = dict(draws[["accuracy", "nmi", "ari", "cpu_seconds"]].mean(), accuracy_sd=draws["accuracy"].std())
        if method == "lcass" and draws is best("lcass", graph):
            leads = 100 * (draws["accuracy"] - best("cass", graph)["accuracy"])
            figures |= {"lead": leads.mean(), "lead_error": leads.sem() if len(leads) > 2 else math.nan}
        rounded = {name: round(value, 5) for name, value in figures.items()}
        yield {**place, "method": method, "factor": factor, "graph": graph, "subsets": len(draws), **rounded}


def accuracy_table(rows: pd.DataFrame) -> str:
    """Each cell is at the best of the factors that `rows` holds."""
    lines = []
    for (title, classes), line in rows.groupby(["set", "classes"], sort=False):
        best = line.groupby(["method", "graph"], sort=False)["accuracy"].max()
        cells = {method: " / ".join(f"{100 * share:.1f}" for share in best[method]) for method in best.index.unique(0)}
        leads = line.dropna(subset="lead").sort_values("graph").itertuples()
        lines.append(
            {"Set, classes": f"{title}, {classes}", "Subsets": line["subsets"].iloc[0]}
            | {method.upper(): cell for method, cell in cells.items() if method != "auto"}
            | {"LCASS less CASS": " / ".join(map(_lead, leads))}
            | ({"`auto`": cells["auto"]} if "auto" in cells else {})
        )
    return markdown_table(list(lines[0]), [list(line.values()) for line in lines])


def _lead(row: Any) -> str:
    return f"{row.lead:+.1f}" + ("" if pd.isna(row.lead_error) else f" ± {row.lead_error:.1f}")


BENCHMARK = Benchmark(
    "papers.clustering",
    __doc__,
    [Table(defaults, accuracy_table), Table(tuned, accuracy_table)],
    OPTIONS | {"--most-images": {"type": int, "metavar": "N", "help": "leave out larger sets, to save time"}},
)

if __name__ == "__main__":
    BENCHMARK.main()
