"""Registration on a fixed sample of every set that may guide it, beside the committed figures.

    ALIGNLAB_DATA=... OMP_NUM_THREADS=1 python -m benchmarks.scoreboard scores [--set NAME ...]

If a set falls, the command names it, stores nothing and exits with 1.
"""

import sys
from collections.abc import Iterator

import pandas as pd

from alignlab.core.errors import InputError, unknown_name
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table, read_rows, timed
from benchmarks.scoreboard.figures import losses, summary
from benchmarks.scoreboard.sets import SET_ASIDE, SETS


def scores(settings: Settings) -> Iterator[Row]:
    """A row for each pair. Sets that were not chosen keep their stored rows."""
    chosen = settings.options.set or settings.few(SETS)
    if unknown := set(chosen) - set(SETS):
        raise unknown_name("set", min(unknown), SETS)
    is_stored = not settings.smoke and BENCHMARK.result_file("scores").exists()
    stored = dict(list(read_rows(BENCHMARK.stored("scores")).groupby("set"))) if is_stored else {}
    measured, fallen = {}, []
    for name in chosen:
        measured[name] = new = _measured(name, settings)
        old = stored[name] if len(stored.get(name, ())) == len(new) else new
        before = summary(old)
        cells = (f"{key} {now}" + f" (was {before[key]})" * (now != before[key]) for key, now in summary(new).items())
        print(f"{name}: {'; '.join(cells)}", file=sys.stderr)
        fallen += [f"{name} ({figure})" for figure in losses(new, old)]
    if fallen and not settings.options.accept:
        raise InputError(f"these fell: {', '.join(fallen)}")
    for name in SETS:
        yield from (stored | measured).get(name, pd.DataFrame()).to_dict("records")


def _measured(name: str, settings: Settings) -> pd.DataFrame:
    rows = []
    for trial in settings.few(SETS[name]()):
        cost = timed(trial, None)
        for right, verdict, confidence, error in cost.value:
            seconds = round(cost.cpu_seconds / len(cost.value), 3)
            rows.append((name, int(right), verdict, round(confidence, 3), float(f"{error:.3g}"), seconds))
    return pd.DataFrame(rows, columns=["set", "right", "verdict", "confidence", "error", "seconds"])


def scores_table(rows: pd.DataFrame) -> str:
    sets = {name: summary(own) for name, own in rows.groupby("set", sort=False)}
    lines = [[name + " (set aside)" * (name in SET_ASIDE), *figures.values()] for name, figures in sets.items()]
    return markdown_table(["Set", *summary(rows)], lines)


OPTIONS = {
    "--set": {"action": "append", "metavar": "NAME", "help": "score only this set; may be repeated"},
    "--accept": {"action": "store_true", "help": "store the figures even if a set fell"},
}
BENCHMARK = Benchmark("scoreboard", __doc__, [Table(scores, scores_table)], OPTIONS, selectors=list(OPTIONS))

if __name__ == "__main__":
    BENCHMARK.main()
