"""The tables of the codebook paper: `python -m benchmarks.papers.scenes [TABLE ...] --budget B`."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alignlab.reports.scenes import confusion, confusion_chart
from alignlab.reports.tables import fill_section, markdown_table, write_csv
from alignlab.runner.configs import Configs, build, build_model
from alignlab.runner.job import plan_job
from benchmarks.trials import trial

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/results/scenes.md"
PRESETS = {"paper": "codebook", "dense": "dense", "dinov2": "dinov2"}
PUBLISHED = {
    "Published: Yang, Li and Zhao": "73.46",
    "Published: their baseline": "69.3",
    "Published: dense SIFT, PLSA and nearest neighbours (Bosch et al. 2006)": "73.4",
    "Published: Fei-Fei and Perona 2005": "65.2",
}
_PLAIN_SIFT = ["features.upright=false", "root=false"]
ABLATION = {
    "A: LBG, with none of the paper's three stages": ["filter=null", "embedding=null", "quantiser=lbg"],
    "B: A + the filter": ["embedding=null", "quantiser=lbg"],
    "B + LLE": ["embedding.method=lle", "quantiser=lbg"],
    "C: B + ALLE": ["quantiser=lbg"],
    "D: C + ALBG, which is `paper`": [],
    "D with PCA for ALLE": ["embedding.method=pca"],
    "D with stop words, 2% at each end": ["stop_words.commonest=0.02", "stop_words.rarest=0.02"],
    "D without PLSA": ["topics=null"],
    "D with the filter at encoding too": ["filter.at_encoding=true"],
    "D with oriented, plain SIFT": _PLAIN_SIFT,
    "The literal reading: the last two, and PLSA per class": [
        *_PLAIN_SIFT,
        "filter.at_encoding=true",
        "plsa.per_class=true",
    ],
}
_DESCRIBED: set[tuple[str, int]] = set()
EMBEDDINGS = {
    "None: the pixels": ["model=alle", "model.embedding=null"],
    "PCA": ["model=alle", "model.embedding.method=pca"],
    **{f"LLE, k = {k}": ["model=lle", f"model.embedding.neighbours={k}"] for k in (5, 10, 20, 30)},
    **{
        f"ALLE, `{method}`": ["model=alle", f"model.embedding.method={method}"]
        for method in ("anchored", "linear", "collapsed", "nonzero")
    },
}


@dataclass(frozen=True)
class Budget:
    """A named budget, and changes to its `scenes` block as KEY=VALUE."""

    name: str
    changes: list[str]

    @property
    def overrides(self) -> list[str]:
        return [f"budget={self.name}", *(f"budget.scenes.{change}" for change in self.changes)]

    def __str__(self) -> str:
        return " --set ".join([self.name, *self.changes])


def _scene13(model: str, budget: Budget) -> list[str]:
    return ["experiment=scene13", f"model={model}", *budget.overrides]


def presets(budget: Budget) -> None:
    runs = {preset: trial(_scene13(model, budget)) for preset, model in PRESETS.items()}
    rows = [
        [
            f"`{preset}`",
            _spread(run["accuracy"]),
            *(f"{100 * run[name].mean():.1f}" for name in ("estimate", "confidence")),
        ]
        for preset, run in runs.items()
    ]
    rows += [[source, accuracy, "", ""] for source, accuracy in PUBLISHED.items()]
    header = ["", "Accuracy, %", "Its estimate at fitting", "Mean probability of the label given"]
    _publish("presets", budget, header, rows, _by_split(runs), f"Mean and deviation over {len(runs['paper'])} splits")
    classes, shares = confusion(runs["paper"])
    confusion_chart(classes, shares).savefig(ROOT / "docs/images/scenes_confusion.png", dpi=80)
    table = pd.DataFrame(shares.round(4), pd.Index(classes, name="true"), classes).reset_index()
    write_csv(table, ROOT / "benchmarks/results/scenes_confusion.csv")


def keypoints(budget: Budget) -> None:
    config = plan_job(_scene13("codebook", budget), Configs()).config
    data, solver = build(config["data"]), build_model(config["model"])
    solver.fit(**data.training_set())
    problem = data.test_problem(0)
    passed = problem["images"].map(
        solver.features, lambda description: solver.filter.passes(description[1]), "Counting"
    )
    counts = pd.DataFrame([(len(each), each.sum()) for each in passed], columns=["before", "after"])
    table = pd.concat([counts.groupby(problem["labels"]).mean(), counts.mean().to_frame("all").T]).round().astype(int)
    rows = [
        [name, f"{row.before:,}", f"{row.after:,}", f"{row.after / row.before:.0%}"] for name, row in table.iterrows()
    ]
    header = ["Class", "Keypoints an image", "After the filter", "Share"]
    rows.append(["Published, all", "1,277", "539", "42%"])
    _publish("keypoints", budget, header, rows, table.reset_index(names="class"), "The first split's test images")


def ablation(budget: Budget) -> None:
    """One split for each seed, and all rows on a split before the next, so that a small budget's work is reused."""
    base, parts = _scene13("codebook", budget), defaultdict(list)
    for seed in range(plan_job(base, Configs()).config["data"]["splits"]):
        for label, settings in ABLATION.items():
            overrides = [*base, "data.splits=1", f"seed={seed}", *(f"model.{setting}" for setting in settings)]
            _describe_once(overrides)
            parts[label].append(trial(overrides).assign(id=seed))
    runs = {label: pd.concat(splits) for label, splits in parts.items()}
    rows = []
    for label, run in runs.items():
        times = [run.get(f"{stage}_cpu_seconds") for stage in ("affinity", "embedding", "quantiser", "fit", "test")]
        seconds = ["" if column is None else f"{column.mean():.1f}" for column in times]
        rows.append([label, _spread(run["accuracy"]), f"{run['silhouette'].mean():.3f}", *seconds])
    header = ["", "Accuracy, %", "Silhouette", "Affinity, s", "Embedding, s", "Words, s", "Whole fit, s", "Test, s"]
    note = f"{len(run)} split(s) of {run['test_images'].max():,} test images; CPU seconds, from cached descriptors"
    _publish("ablation", budget, header, rows, _by_split(runs), note)


def _describe_once(overrides: list[str]) -> None:
    """Fill the cache, or the first row to need some descriptors would be timed with their extraction."""
    config = plan_job(overrides, Configs()).config
    features = build(config["model"]["features"])
    if (mark := (features.key, config["seed"])) not in _DESCRIBED:
        problem = build(config["data"]).test_problem(0)
        for images in (problem["training_set"]["images"], problem["images"]):
            list(images.map(features, len, "Describing"))
        _DESCRIBED.add(mark)


def orl(budget: Budget) -> None:
    runs = {
        name: trial(["experiment=orl_embedding", *budget.overrides, *chosen]) for name, chosen in EMBEDDINGS.items()
    }
    rows = [
        [label, f"{run['silhouette'].mean():.3f}", f"{run['clusters'].mean():.1f}", _spread(run["accuracy"])]
        for label, run in runs.items()
    ]
    rows.append(["Published: ALLE", "0.980", "10", "80.83"])
    header = ["Embedding", "Silhouette", "Clusters", "Accuracy, %"]
    _publish("orl", budget, header, rows, _by_split(runs), f"Mean and deviation over {len(runs['PCA'])} draws")


def _spread(shares: pd.Series) -> str:
    return f"{100 * shares.mean():.1f}" + (f" ± {100 * shares.std():.1f}" if len(shares) > 1 else "")


def _by_split(runs: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(runs, names=["row", None]).reset_index(level="row")
    return table.drop(columns=["name", "confusion"], errors="ignore").round(4)


def _publish(name: str, budget: Budget, header: list[str], rows: list[list[str]], raw: pd.DataFrame, note: str) -> None:
    write_csv(raw, ROOT / f"benchmarks/results/scenes_{name}.csv")
    table = markdown_table(header, rows)
    fill_section(PAGE, name, f"{table}\n\n{note}: `python -m benchmarks.papers.scenes {name} --budget {budget}`.")
    print(table)


def main() -> None:
    tables = {table.__name__: table for table in (presets, keypoints, ablation, orl)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers.scenes", description="Fill the scene results.")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(tables)}; all by default")
    parser.add_argument("--budget", default="quick")
    parser.add_argument("--set", action="append", default=[], help="change the budget, as in test_images=100")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"no such table: {', '.join(unknown)}")
    for name in arguments.tables or tables:
        tables[name](Budget(arguments.budget, arguments.set))


if __name__ == "__main__":
    main()
