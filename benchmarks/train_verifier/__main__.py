"""Rebuilds the learned parts of registration's `auto`, in `alignlab/weights`, in about an hour of one core.

    ALIGNLAB_DATA=... python -m benchmarks.train_verifier [TABLE ...] [--open-data] [--cache FOLDER]

The search runs on the pairs of `pairs.py`, steered by the present weights. `weights` fits `verifier.json` to the poses
that come up, and then `confidence.json` to those that it chooses. `left_out` fits both without each kind in turn.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from joblib import Memory

from alignlab.core.files import write_text
from alignlab.solvers.registration.auto.learned import network as verifier
from alignlab.solvers.registration.auto.learned.confidence import Regressions
from benchmarks.harness import Benchmark, Row, Settings, Table
from benchmarks.train_verifier.confidence import Outcome, fit_confidence, outcomes_of
from benchmarks.train_verifier.fit import fit
from benchmarks.train_verifier.pairs import GROUPS
from benchmarks.train_verifier.record import SETTINGS, recorded

WIDTH, MEMBERS, STEPS = 24, {"screen": 1, "verify": 4}, 2_000
# A sixth of the training pairs share nothing, which is far more than of the pairs that people register. This is added
# to the log odds. It comes from the calibration of held-out rooms' listed pairs.
PRIOR_LOGIT = 2.0
LEFT_OUT_PAIRS = 120
DIGITS = 5

Networks = dict[str, verifier.Layers]


class Training:
    """Every kind of scan has the same weight, however many pairs it has."""

    def __init__(self, settings: Settings) -> None:
        counts = {
            name: group.count for name, group in GROUPS.items() if group.is_open or not settings.options.open_data
        }
        self.counts, self._steps = (
            settings.pick(counts, smoke={"objects": 4, "boxes": 2}),
            settings.pick(STEPS, smoke=5),
        )
        self._memory = Memory(settings.options.cache or settings.scratch, verbose=0)
        totals = sum((Counter({GROUPS[name].kind: count}) for name, count in self.counts.items()), Counter[str]())
        self._weights = {name: totals.total() / len(totals) / totals[GROUPS[name].kind] for name in self.counts}

    def networks(self, groups: Sequence[str]) -> Networks:
        choices = [
            (each, self._weights[name])
            for name in groups
            for each in self._memory.cache(recorded)(name, self.counts[name])
        ]
        networks = {}
        for name, members in MEMBERS.items():
            own = [each for each in choices if (each[0].stage == "screen") == (name == "screen")]
            hidden, (weights, biases) = fit(own, WIDTH, members, self._steps)
            networks[name] = [hidden, (weights, biases + PRIOR_LOGIT)]
        return networks

    def outcomes(self, group: str) -> list[Outcome]:
        return list(self._memory.cache(outcomes_of)(group, self.counts[group]))

    def regressions(self, groups: Sequence[str]) -> dict[str, Regressions]:
        return fit_confidence([(each, self._weights[name]) for name in groups for each in self.outcomes(name)])


@contextmanager
def verifying_by(networks: Networks) -> Iterator[None]:
    with patch.object(verifier, "networks", lambda: networks):
        yield


def save(settings: Settings, name: str, weights: Mapping[str, Any]) -> None:
    rounded = json.loads(json.dumps(weights), parse_float=lambda text: float(f"{float(text):.{DIGITS}g}"))
    folder = settings.pick(Path(str(verifier.WEIGHTS)), smoke=settings.scratch)
    write_text(folder / f"{name}.json", re.sub(r"([]}],) ", r"\1\n", json.dumps(rounded)) + "\n")
    verifier.stored_weights.cache_clear()
    verifier.networks.cache_clear()


def tally(outcomes: Sequence[Outcome], regressions: Mapping[str, Regressions]) -> Row:
    chances = np.array([each.look.chance_right(regressions[each.look.sampling]) for each in outcomes])
    right, is_free = (np.array([getattr(each, name) for each in outcomes], bool) for name in ("is_right", "is_free"))
    sure = (chances >= SETTINGS.sure_confidence) & ~is_free
    return {
        "Pairs": len(outcomes),
        "Right": right.sum(),
        "Sum of the confidences": round(chances.sum()),
        "`sure` and right": (sure & right).sum(),
        "`sure` but wrong": (sure & ~right).sum(),
        "Right but `failed`": sum(each.is_right and each.has_failed for each in outcomes),
    }


def weights(settings: Settings) -> Iterator[Row]:
    training = Training(settings)
    networks = training.networks(groups := list(training.counts))
    plain = {name: [{"weights": w.tolist(), "biases": b.tolist()} for w, b in own] for name, own in networks.items()}
    save(settings, "verifier", plain)
    save(settings, "confidence", regressions := training.regressions(groups))
    for name in groups:
        source = {"Kind": GROUPS[name].kind, "Pairs from": name, "Any use": "yes" if GROUPS[name].is_open else "no"}
        yield source | dict(tally(training.outcomes(name), regressions))


def left_out(settings: Settings) -> Iterator[Row]:
    training = Training(settings)
    for kind in dict.fromkeys(GROUPS[name].kind for name in training.counts):
        own = {name: min(count, LEFT_OUT_PAIRS) for name, count in training.counts.items() if GROUPS[name].kind == kind}
        others = [name for name in training.counts if name not in own]
        regressions = training.regressions(others)
        with verifying_by(training.networks(others)):
            outcomes = [each for name, count in own.items() for each in outcomes_of(name, count, seed=1)]
        yield {"Kind left out": kind} | dict(tally(outcomes, regressions))


OPTIONS = {
    "--open-data": {"action": "store_true", "help": "train only on generated scans and data that allows any use"},
    "--cache": {"type": Path, "help": "keep the searches' results here, and reuse them"},
}
BENCHMARK = Benchmark("train_verifier", __doc__, [Table(weights), Table(left_out)], OPTIONS)

if __name__ == "__main__":
    BENCHMARK.main()
