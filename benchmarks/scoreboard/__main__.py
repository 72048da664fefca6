"""Registration on a fixed sample of every set that may guide it, beside the committed figures.

    ALIGNLAB_DATA=... OMP_NUM_THREADS=1 python -m benchmarks.scoreboard scores [--set NAME ...]
    ALIGNLAB_DATA=... OMP_NUM_THREADS=1 python -m benchmarks.scoreboard stages [--set NAME ...] [--stage NAME ...]

If a set falls, `scores` names it, stores nothing and exits with 1. `stages` leaves out one stage at a time.
"""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from alignlab.core.errors import InputError, unknown_name
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table, read_rows
from benchmarks.scoreboard.doors import doors
from benchmarks.scoreboard.figures import losses, summary
from benchmarks.scoreboard.sets import SET_ASIDE, SETS
from benchmarks.scoreboard.stages import STAGES, ablated, stages_table
from benchmarks.scoreboard.trials import scored


def scores(settings: Settings) -> Iterator[Row]:
    """A row for each pair. Sets that were not chosen keep their stored rows."""
    stored = dict(list(_stored("scores", settings).groupby("set")))
    measured, fallen = {}, []
    for name in _chosen("set", SETS, settings):
        new = pd.concat([scored(trial, None) for trial in settings.few(SETS[name]())], ignore_index=True)
        new.insert(0, "set", name)
        measured[name] = new
        old = stored[name] if len(stored.get(name, ())) == len(new) else new
        before = summary(old)
        cells = (f"{key} {now}" + f" (was {before[key]})" * (now != before[key]) for key, now in summary(new).items())
        print(f"{name}: {'; '.join(cells)}", file=sys.stderr)
        fallen += [f"{name} ({figure})" for figure in losses(new, old)]
    if fallen and not settings.options.accept:
        raise InputError(f"these fell: {', '.join(fallen)}")
    for name in SETS:
        yield from (stored | measured).get(name, pd.DataFrame()).to_dict("records")


def stages(settings: Settings) -> Iterator[Row]:
    """A row for each stage and set. Those that were not chosen keep their stored rows."""
    sets, chosen = _chosen("set", SETS, settings), settings.pick(_chosen("stage", STAGES, settings), smoke=["sweeps"])
    rows = _stored("stages", settings)
    if len(rows):
        rows = rows[rows["stage"].isin(STAGES) & ~(rows["stage"].isin(chosen) & rows["set"].isin(sets))]
    yield from rows.to_dict("records")
    for name in sets:
        for row in ablated(name, chosen, settings):
            print(*row.values(), sep="; ", file=sys.stderr)
            yield row


def _chosen(kind: str, known: Mapping[str, Any], settings: Settings) -> list[str]:
    chosen = getattr(settings.options, kind) or settings.few(known)
    if unknown := set(chosen) - set(known):
        raise unknown_name(kind, min(unknown), known)
    return chosen


def _stored(table: str, settings: Settings) -> pd.DataFrame:
    is_stored = not settings.smoke and BENCHMARK.result_file(table).exists()
    return read_rows(BENCHMARK.stored(table)) if is_stored else pd.DataFrame(columns=["set", "stage"])


def scores_table(rows: pd.DataFrame) -> str:
    sets = {name: summary(own) for name, own in rows.groupby("set", sort=False)}
    lines = [[name + " (set aside)" * (name in SET_ASIDE), *figures.values()] for name, figures in sets.items()]
    return markdown_table(["Set", *summary(rows)], lines)


OPTIONS = {
    "--set": {"action": "append", "metavar": "NAME", "help": "score only this set; may be repeated"},
    "--stage": {"action": "append", "metavar": "NAME", "help": "ablate only this stage; may be repeated"},
    "--accept": {"action": "store_true", "help": "store the figures even if a set fell"},
}
BENCHMARK = Benchmark(
    "scoreboard",
    __doc__,
    [Table(scores, scores_table), Table(stages, stages_table), Table(doors)],
    OPTIONS,
    selectors=list(OPTIONS),
)

if __name__ == "__main__":
    BENCHMARK.main()
