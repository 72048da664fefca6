"""`cylinder_net` on 3DMatch's reporting scenes: beside FPFH and its own random weights, and as a proposer for `auto`.

ALIGNLAB_DATA=... python -m benchmarks.descriptors [TABLE ...] [--pairs N]
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import torch

import alignlab
from alignlab.api.models import load_solver
from alignlab.core.matches import MIN_INLIER_RATIO, inlier_ratio
from alignlab.core.poses import degrees_between
from alignlab.lightning_modules.registration.rows import answer
from alignlab.reports.significance import sign_flip_p
from alignlab.solvers.registration import AutoRegistrar
from benchmarks.experiments import build_data
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table, paired_interval

TRAINED, CONTROL = "`cylinder_net`", "`cylinder_net`, random weights"
PROPOSED_POSES = 8


def problems(settings: Settings, benchmark: str) -> Iterator[dict[str, Any]]:
    """Spread evenly over the reporting scenes' list, each in the pose that it has in the whole test."""
    pairs = settings.pick(settings.options.pairs or "null", smoke=1)
    data = build_data(
        "experiment=3dmatch", f"data.benchmark={benchmark}", "data.scenes=reporting", f"data.test_pairs={pairs}"
    )
    return map(data.test_problem, range(data.test_size()))


def untrained(settings: Settings) -> Any:
    """The first weights, with the statistics of 20 training batches, so that normalising cannot pass for learning."""
    module, data = alignlab.build(["experiment=3dmatch_train", f"data.steps_per_epoch={settings.pick(20, smoke=1)}"])
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for batch in data.train_dataloader():
            module.loss(batch)
    return module.eval().as_solver()


def sized(settings: Settings, matcher: Any, **changes: Any) -> Any:
    return replace(matcher, keypoints=settings.pick(matcher.keypoints, smoke=100), **changes)


def matches(settings: Settings) -> Iterator[Row]:
    methods = {"`fpfh`": load_solver("fpfh", "registration"), CONTROL: untrained(settings)}
    methods[TRAINED] = load_solver("cylinder_net", "registration")
    for benchmark in ("3DMatch", "3DLoMatch"):
        for problem in problems(settings, benchmark):
            source, target, truth = (problem[key] for key in ("source", "target", "pose"))
            for name, method in methods.items():
                pose, _, found, _ = answer(sized(settings, method), source, target, refine=False, seed=0)
                yield {
                    "benchmark": benchmark,
                    "pair": problem["name"],
                    "method": name,
                    "inlier_ratio": round(inlier_ratio(source, target, found, truth, problem["inlier_distance"]), 4),
                    "right": int(problem["rule"](pose)),
                    "degrees": round(degrees_between(pose, truth), 2),
                    "metres": round(float(sum(((pose - truth) @ problem["move"])[:3, 3] ** 2) ** 0.5), 3),
                }


def show_matches(rows: pd.DataFrame) -> str:
    lines = []
    for (benchmark, method), own in rows.groupby(["benchmark", "method"], sort=False):
        shares = own["inlier_ratio"], own["inlier_ratio"] > MIN_INLIER_RATIO, own["right"]
        right = own[own["right"] == 1]
        errors = [f"{right['degrees'].mean():.1f}", f"{100 * right['metres'].mean():.1f}"] if len(right) else ["", ""]
        lines.append([benchmark, method, len(own), *(f"{100 * share.mean():.1f}" for share in shares), *errors])
    figures = ["Inlier ratio, %", "Feature-match recall, %", "Recall, %", "Rotation error, °", "Translation error, cm"]
    return markdown_table(["Benchmark", "Descriptor", "Pairs", *figures], lines)


def proposals(settings: Settings) -> Iterator[Row]:
    networks = {TRAINED: load_solver("cylinder_net", "registration"), CONTROL: untrained(settings)}
    registrars = {"none": AutoRegistrar()}
    registrars |= {name: AutoRegistrar([sized(settings, net, poses=PROPOSED_POSES)]) for name, net in networks.items()}
    for number, problem in enumerate(problems(settings, "3DLoMatch")):
        scans = [registrars["none"].prepare(problem[side]) for side in ("source", "target")]
        for name, registrar in registrars.items():
            # The control takes every fourth pair.
            if name != CONTROL or number % 4 == 0:
                result = registrar.register(*scans)
                yield {"pair": problem["name"], "proposer": name, "right": int(problem["rule"](result.transform))}


def show_proposals(rows: pd.DataFrame) -> str:
    right, lines = rows.pivot(index="pair", columns="proposer", values="right"), []
    for name in (TRAINED, CONTROL):
        own = 100 * right[[name, "none"]].dropna()
        gains = (own[name] - own["none"]).to_numpy()
        gain = f"{paired_interval(own[name], own['none']):.1f}" if len(own) > 1 else ""
        counts = f"{(gains > 0).sum()}; {(gains < 0).sum()}"
        lines.append(
            [
                name,
                len(own),
                f"{own['none'].mean():.1f}",
                f"{own[name].mean():.1f}",
                gain,
                counts,
                f"{sign_flip_p(gains):.3f}",
            ]
        )
    return markdown_table(
        ["Proposer", "Pairs", "`auto` alone, %", "With it, %", "Gain, points", "Won; lost", "p"], lines
    )


BENCHMARK = Benchmark(
    "descriptors",
    __doc__,
    [Table(matches, show_matches), Table(proposals, show_proposals)],
    {"--pairs": {"type": int, "help": "of each benchmark; all by default"}},
)

if __name__ == "__main__":
    BENCHMARK.main()
