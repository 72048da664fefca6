"""What `auto` makes of 5, 20 and 100 anchors, beside the usual tools: `python -m benchmarks.alignment_anchors`."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.experiments import OPTIONS, run
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table

ANCHORS = (5, 20, 100)
PEERS = {"Nearest anchor": "nearest_anchor", "CCA": "cca", "Procrustes": "procrustes"}
METHODS = {**PEERS, "auto": "auto_align"}
SCORES = ["accuracy", "exact", "foscttm", "left_out_error", "distinct_matches"]
_ABLATIONS = {
    "Nothing": (),
    "Whitening": ("whiten=false",),
    "The soft matching": ("soft_matching=false",),
    "Self-training": ("self_training=false",),
    "Transport": ("transport=false",),
}


def two_views(settings: Settings) -> Iterator[Row]:
    """Each score's mean over the draws, for every set, count of anchors and method."""
    for count in settings.few(ANCHORS):
        for label, model in METHODS.items():
            words = (
                f"model={model}",
                f"data.anchors={count}",
                f"data.draws={settings.pick(settings.options.draws, smoke=1)}",
            )
            samples = run(settings, "two_views_alignment", *words).samples
            for name, means in samples.reindex(columns=["name", *SCORES]).groupby("name").mean().iterrows():
                yield {"set": name, "anchors": count, "method": label, **means.round(4)}


def ablation(settings: Settings) -> Iterator[Row]:
    """Means over the sets, at one draw each, with each stage left out in turn."""
    for stage, changes in settings.few(_ABLATIONS.items(), 2):
        row = {"Left out": stage}
        for count in settings.few(ANCHORS[:2]):
            words = "model=auto_align", f"data.anchors={count}", "data.draws=1"
            samples = run(settings, "two_views_alignment", *words, *(f"model.settings.{c}" for c in changes)).samples
            row[f"{count} anchors: right class"] = _percent(samples["accuracy"].mean())
            row[f"{count}: FOSCTTM"] = _percent(samples["foscttm"].mean())
            row[f"{count}: CPU s"] = f"{samples['cpu_seconds'].median():.2f}"
        yield row


def two_views_table(rows: pd.DataFrame) -> str:
    rows = rows.assign(**{name: pd.to_numeric(rows[name], errors="coerce") for name in ("anchors", *SCORES)})
    table = []
    for count, of_count in rows.groupby("anchors"):
        leads = []
        for name, of_set in of_count.groupby("set"):
            scores = of_set.set_index("method")
            auto = scores.loc["auto"]
            leads.append(100 * (auto["accuracy"] - scores.loc[list(PEERS), "accuracy"].max()))
            errors = [_percent(auto["left_out_error"]), _percent(auto["foscttm"])]
            cells = [_cell(scores.loc[method]) for method in METHODS]
            table.append([count, f"`{name}`", *cells, f"{leads[-1]:+.1f}", *errors, f"{auto['distinct_matches']:.0f}"])
        table.append([count, "Mean", *[""] * len(METHODS), f"**{sum(leads) / len(leads):+.1f}**", "", "", ""])
    return markdown_table(["Anchors", "Set", *METHODS, "Lead", "Left-out error", "FOSCTTM", "Different matches"], table)


def _cell(scores: pd.Series) -> str:
    return _percent(scores["accuracy"]) + ("" if pd.isna(scores["exact"]) else f" ({_percent(scores['exact'])})")


def _percent(share: float) -> str:
    return "" if pd.isna(share) else f"{100 * share:.1f}"


_DRAWS = {"--draws": {"type": int, "default": 5, "help": "of the anchors, for each set and count (default: 5)"}}
BENCHMARK = Benchmark(
    "alignment_anchors", __doc__, [Table(two_views, two_views_table), Table(ablation)], OPTIONS | _DRAWS
)

if __name__ == "__main__":
    BENCHMARK.main()
