"""Rebuilds the learned parts of registration's `auto`, in `alignlab/weights`, in about 15 CPU minutes a table.

    ALIGNLAB_DATA=... python -m benchmarks.train_verifier [TABLE ...]

Both tables run the search, steered by the present weights, on the pairs of `pairs.py`. `validation` fits
`verifier.json` to the poses that come up, and `confidence` then fits `confidence.json` to the poses that are chosen.
Each table is a three-fold cross-validation, in which each of the three rooms is held out in turn.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory

from alignlab.core.files import write_text
from alignlab.solvers.registration.auto.hypotheses import probabilities
from alignlab.solvers.registration.auto.learned import network as verifier
from benchmarks.harness import Benchmark, Row, Settings, Table
from benchmarks.train_verifier.confidence import Outcome, fit_confidence, outcome
from benchmarks.train_verifier.fit import fit
from benchmarks.train_verifier.pairs import GROUPS, examples
from benchmarks.train_verifier.record import SETTINGS, Choice, record

HIDDEN = {"screen": (16,), "verify": (16,)}
STEPS = 1_200
# A fifth of the training pairs share nothing, which is far more than of the pairs that people register. This is added
# to the log odds. It comes from the calibration of the held-out rooms' listed pairs.
PRIOR_LOGIT = 2.0
CONFIDENT = 0.9
FOLDS = 3
DIGITS = 5


def recorded(group: str, count: int) -> list[Choice]:
    return [choice for example in examples(group, count) for choice in record(example)]


def outcomes_of(group: str, count: int) -> list[Outcome]:
    return list(filter(None, map(outcome, examples(group, count))))


def fitted(network: str, choices: Sequence[Choice], steps: int) -> verifier.Layers:
    own = [each for each in choices if (each.stage == "screen") == (network == "screen")]
    *layers, (weights, biases) = fit(own, HIDDEN[network], steps)
    return [*layers, (weights, biases + PRIOR_LOGIT)]


def save(settings: Settings, name: str, weights: Mapping[str, Any]) -> None:
    rounded = json.loads(json.dumps(weights), parse_float=lambda text: float(f"{float(text):.{DIGITS}g}"))
    folder = settings.pick(Path(str(verifier.WEIGHTS)), smoke=settings.scratch)
    write_text(folder / f"{name}.json", re.sub(r"([]}],) ", r"\1\n", json.dumps(rounded)) + "\n")
    verifier.stored_weights.cache_clear()
    verifier.networks.cache_clear()


def held_out_row(group: str, choices: Sequence[Choice], networks: Sequence[verifier.Layers]) -> Row:
    finals = [each for each in choices if each.stage == "final"]
    chances = [probabilities(verifier.forward(networks[each.fold], each.features)) for each in finals]
    right = np.array([each.right[p.argmax()] for each, p in zip(finals, chances, strict=True)])
    sure = np.array([p.max() >= CONFIDENT for p in chances])
    return {
        "Pairs from": group,
        "Pairs": len(finals),
        "Right pose proposed": sum(each.right.any() for each in finals),
        "Ranked first": right.sum(),
        "Confident and right": (sure & right).sum(),
        "Confident but wrong": (sure & ~right).sum(),
    }


def validation(settings: Settings) -> Iterator[Row]:
    counts = settings.pick({name: group.for_verifier for name, group in GROUPS.items()}, smoke={"objects": 2 * FOLDS})
    steps = settings.pick(STEPS, smoke=10)
    groups = {group: Memory(settings.options.cache, verbose=0).cache(recorded)(group, n) for group, n in counts.items()}
    choices = [choice for own in groups.values() for choice in own]
    networks = [fitted("verify", [each for each in choices if each.fold != fold], steps) for fold in range(FOLDS)]
    yield from (held_out_row(group, own, networks) for group, own in groups.items())
    layers = {name: fitted(name, choices, steps) for name in HIDDEN}
    plain = {name: [{"weights": w.tolist(), "biases": b.tolist()} for w, b in own] for name, own in layers.items()}
    save(settings, "verifier", plain)


def confidence(settings: Settings) -> Iterator[Row]:
    counts = settings.pick({name: group.for_confidence for name, group in GROUPS.items()}, smoke={"objects": 2 * FOLDS})
    groups = {name: Memory(settings.options.cache, verbose=0).cache(outcomes_of)(name, n) for name, n in counts.items()}
    outcomes = [each for own in groups.values() for each in own]
    models = [fit_confidence([each for each in outcomes if each.fold != fold]) for fold in range(FOLDS)]
    for name, own in groups.items():
        chances = np.array([each.look.chance_right(models[each.fold][each.look.sampling]) for each in own])
        right = np.array([each.is_right for each in own])
        sure = (chances >= SETTINGS.sure_confidence) & ~np.array([each.is_free for each in own])
        yield {
            "Pairs from": name,
            "Pairs": len(own),
            "Right": right.sum(),
            "Sum of the confidences": round(chances.sum()),
            "`sure` and right": (sure & right).sum(),
            "`sure` but wrong": (sure & ~right).sum(),
        }
    save(settings, "confidence", fit_confidence(outcomes))


OPTIONS = {"--cache": {"type": Path, "help": "keep the searches' results here, and reuse them"}}
BENCHMARK = Benchmark("train_verifier", __doc__, [Table(validation), Table(confidence)], OPTIONS)

if __name__ == "__main__":
    BENCHMARK.main()
