"""The runs behind the study. Each is made when it is first asked for, and resumed if it was cut short."""

from dataclasses import dataclass
from pathlib import Path

import alignlab
from alignlab.runner.run_folder import RunFolder, finished_runs

MIXTURES = ("pn", "ce", "ma_pn", "ma_ce")
SEEDS = (0, 1, 2)
# A step of these costs several of MA+CE's, so at `quick` they get about equal time instead of equal steps.
_QUICK_STEPS = {"pointnetlk": 600, "dcp": 270, "prnet": 105}
# Small angles are learned in one of these.
_QUICK_EPOCHS = 3
LEARNED_BASELINES = tuple(_QUICK_STEPS)
SHIPPED = "shipped"
_QUICK_TEST_PAIRS = 100
# A part of the same pairs, for the two that take a second or so each.
_QUICK_SLOW_TEST_PAIRS = {"dcp": 50, "prnet": 25}
_QUICK_ABLATION_PAIRS = 400
_QUICK_CURVE_EPOCHS = 7


@dataclass(frozen=True)
class Study:
    folder: Path
    budget: str

    def run(self, name: str, *overrides: str) -> RunFolder:
        run = RunFolder(self.folder / name)
        if run.finished and run.config()["names"]["budget"] != self.budget:
            raise ValueError(f"{run.path} was made at another budget; give this one a folder of its own")
        if not run.finished:
            resume = [f"ckpt={run.last_checkpoint}"] if run.last_checkpoint.exists() else []
            alignlab.run([f"budget={self.budget}", f"output_dir={run.path}", *overrides, *resume])
        return run

    def if_quick(self, *overrides: str) -> tuple[str, ...]:
        return overrides if self.budget == "quick" else ()

    def ablation(self, models: tuple[str, ...] = MIXTURES, seeds: tuple[int, ...] = SEEDS) -> list[RunFolder]:
        folder = self.folder / "ablation"

        def found() -> dict[tuple[str, int], RunFolder]:
            runs = finished_runs(folder) if any(folder.glob("*/metrics.json")) else []
            return {model_and_seed(run): run for run in runs}

        wanted = [(model, seed) for model in models for seed in seeds]
        if not set(wanted) <= set(found()):
            swept = [f"model={','.join(models)}", f"seed={','.join(map(str, seeds))}"]
            settings = [f"budget={self.budget}", *self.if_quick(f"data.test_pairs={_QUICK_ABLATION_PAIRS}")]
            alignlab.sweep(["experiment=modelnet_unseen", *swept, *settings, f"output_dir={folder}"])
        runs = found()
        return [runs[key] for key in wanted]

    def shipped(self) -> RunFolder:
        return self.run("scores/shipped/whole", "experiment=modelnet_unseen", "ckpt=pretrained", "train=false")

    def curves(self, model: str) -> RunFolder:
        longer = (f"budget.registration.epochs={_QUICK_CURVE_EPOCHS}", _few_pairs(model))
        # The paper's schedule, since annealing would calm any curve.
        settings = ("experiment=modelnet_clean", f"model={model}", "model.schedule=plateau")
        return self.run(
            f"curves/{model}", *settings, *self.if_quick("data.validation_pairs=4", "data.network_points=16", *longer)
        )

    def small_angles(self, model: str) -> RunFolder:
        protocol = ("experiment=modelnet_noisy", "data.pairs.max_angle=45")
        return self.run(f"small_angles/{model}", *protocol, *self._baseline(model, epochs=1))

    def trained(self, model: str) -> RunFolder:
        """The model, trained at any rotation on the first 20 classes."""
        if model in MIXTURES:
            return self.ablation((model,), SEEDS[:1])[0]
        return self.run(
            f"baselines/{model}", "experiment=modelnet_unseen", *self._baseline(model, epochs=_QUICK_EPOCHS)
        )

    def _baseline(self, model: str, epochs: int) -> tuple[str, ...]:
        short = [_few_pairs(model)]
        if model in LEARNED_BASELINES:
            steps = f"data.steps_per_epoch={_QUICK_STEPS[model] // _QUICK_EPOCHS}"
            short += [f"budget.registration.epochs={epochs}", steps, "data.validation_pairs=4"]
        training = f"train={str(model in LEARNED_BASELINES).lower()}"
        return (*_choose(model), training, *self.if_quick(*short))

    def scored(self, model: str, experiment: str, *settings: str) -> RunFolder:
        if model in LEARNED_BASELINES and experiment == "modelnet_unseen" and not settings:
            return self.trained(model)
        if model == SHIPPED:
            method = ["model=ma_ce", "ckpt=pretrained"]
        else:
            learned = model in MIXTURES + LEARNED_BASELINES
            method = [f"ckpt={self.trained(model).model}"] if learned else _choose(model)
        name = "-".join([experiment, *(setting.rpartition(".")[2].replace("=", "") for setting in settings)])
        pairs = self.if_quick(_few_pairs(model))
        return self.run(f"scores/{model}/{name}", f"experiment={experiment}", *method, "train=false", *settings, *pairs)


def model_and_seed(run: RunFolder) -> tuple[str, int]:
    return run.config()["names"]["model"], run.config()["seed"]


def _few_pairs(model: str) -> str:
    return f"data.test_pairs={_QUICK_SLOW_TEST_PAIRS.get(model, _QUICK_TEST_PAIRS)}"


def _choose(model: str) -> list[str]:
    return ["model=icp", "model.metric=plane"] if model == "icp_plane" else [f"model={model}"]
