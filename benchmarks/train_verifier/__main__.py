"""Rebuilds `alignlab/weights/verifier.json`, the learned part of registration's `auto`, in about 15 CPU minutes.

    ALIGNLAB_DATA=... python -m benchmarks.train_verifier

It runs the search, steered by the present weights, on the pairs of `pairs.py`, and fits new weights to the poses that
come up. The table is a three-fold cross-validation, in which each of the three rooms is held out in turn.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from joblib import Memory
from tqdm import tqdm

from alignlab.core.files import write_text
from alignlab.solvers.registration.auto import verifier
from alignlab.solvers.registration.auto.settings import SETTINGS
from benchmarks.harness import Benchmark, Row, Settings, Table
from benchmarks.train_verifier.fit import fit
from benchmarks.train_verifier.pairs import GROUPS
from benchmarks.train_verifier.record import Choice, record

HIDDEN = {"screen": (16,), "verify": (16,)}
STEPS = 1_200
# A fifth of the training pairs share nothing, which is far more than of the pairs that people register. This is added
# to the log odds. It comes from the calibration of the held-out rooms' listed pairs.
PRIOR_LOGIT = 2.0
FOLDS = 3
DIGITS = 5


def recorded(group: str, count: int) -> list[Choice]:
    examples = GROUPS[group][0](count, np.random.default_rng(list(GROUPS).index(group)))
    return [choice for example in tqdm(examples, group, count, disable=None) for choice in record(example)]


def fitted(network: str, choices: Sequence[Choice], steps: int) -> verifier.Layers:
    own = [each for each in choices if (each.stage == "screen") == (network == "screen")]
    *layers, (weights, biases) = fit(own, HIDDEN[network], steps)
    return [*layers, (weights, biases + PRIOR_LOGIT)]


def save(path: Path, choices: Sequence[Choice], steps: int) -> None:
    rounded = np.vectorize(lambda value: float(f"{value:.{DIGITS}g}"))
    networks = {
        name: [{"weights": rounded(w).tolist(), "biases": rounded(b).tolist()} for w, b in fitted(name, choices, steps)]
        for name in HIDDEN
    }
    write_text(path, json.dumps(networks).replace("], ", "],\n") + "\n")


def held_out_row(group: str, choices: Sequence[Choice], networks: Sequence[verifier.Layers]) -> Row:
    finals = [each for each in choices if each.stage == "final"]
    chances = [verifier.probabilities(verifier.forward(networks[each.fold], each.features)) for each in finals]
    right = np.array([each.right[p.argmax()] for each, p in zip(finals, chances, strict=True)])
    sure = np.array([p.max() >= SETTINGS.sure_confidence for p in chances])
    return {
        "Pairs from": group,
        "Pairs": len(finals),
        "Right pose proposed": sum(each.right.any() for each in finals),
        "Ranked first": right.sum(),
        "Confident and right": (sure & right).sum(),
        "Confident but wrong": (sure & ~right).sum(),
    }


def validation(settings: Settings) -> Iterator[Row]:
    counts = settings.pick({group: count for group, (_, count) in GROUPS.items()}, smoke={"objects": 2 * FOLDS})
    steps = settings.pick(STEPS, smoke=10)
    groups = {group: Memory(settings.options.cache, verbose=0).cache(recorded)(group, n) for group, n in counts.items()}
    choices = [choice for own in groups.values() for choice in own]
    networks = [fitted("verify", [each for each in choices if each.fold != fold], steps) for fold in range(FOLDS)]
    yield from (held_out_row(group, own, networks) for group, own in groups.items())
    save(settings.pick(Path(str(verifier.WEIGHTS)), smoke=settings.scratch / "verifier.json"), choices, steps)


OPTIONS = {"--cache": {"type": Path, "help": "keep the searches' results here, and reuse them"}}
BENCHMARK = Benchmark("train_verifier", __doc__, [Table(validation)], OPTIONS)

if __name__ == "__main__":
    BENCHMARK.main()
