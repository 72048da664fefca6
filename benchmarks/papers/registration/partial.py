"""The tables of `ma_ce_partial`: the shipped weights, and what each change to the paper's network is worth."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.harness import Row, Settings, markdown_table
from benchmarks.papers.registration.study import Study, result, with_pair_counts

_PROTOCOLS = ("modelnet_resampled", "modelnet_partial")
_QUICK_SHIPPED_PAIRS = 1000
_QUICK_AUTO_PAIRS = 300
_QUICK_PAIRS = 150
_PROPOSERS: dict[str, tuple[str, ...]] = {
    "auto": (),
    "proposer": (
        "model.proposers=[{_target_:alignlab.api.models.load_solver,method:ma_ce_partial,task:registration}]",
    ),
}
_QUICK_TRAINING = ("budget.registration.epochs=1", "data.steps_per_epoch=500", "data.validation_pairs=4")
# This one changes inference alone, so it scores the weights that were trained with all changes on.
_MEAN_FIT = "model.network.robust=false"
CHANGES = {
    "All changes on": (),
    "DeepGMR's centred features": ("model.network.local=false",),
    "The paper's attention, blind to positions": ("model.network.geometric=false",),
    "16 components": ("model.network.components=16",),
    "No overlap weights": ("model.network.overlap=false",),
    "Only the pose supervised": ("model.supervise_shares=false",),
    "Trained on the paper's pairs": ("data.training_pairs=[{resample:false,keep:1.0}]",),
    "One fit to all means, as in the paper": (_MEAN_FIT,),
    "Control: no training, with the robust fit": ("model.learning_rate=0", "data.steps_per_epoch=30"),
}


def partial(settings: Settings) -> Iterator[Row]:
    weights = ("model=ma_ce_partial", "ckpt=pretrained", "train=false")
    for name in settings.few([*_PROTOCOLS, "scans"]):
        yield result(Study(settings).run(name, *weights, quick=(f"data.test_pairs={_QUICK_SHIPPED_PAIRS}",)), set=name)


def partial_table(rows: pd.DataFrame) -> str:
    lines = [[f"`{run['set']}`", f"{run['test/recall']:.3f}"] for _, run in rows.iterrows()]
    header = ["Test set", "Recall, network alone"]
    return with_pair_counts(markdown_table(header, lines), rows)


def partial_proposer(settings: Settings) -> Iterator[Row]:
    quick = (f"data.test_pairs={_QUICK_AUTO_PAIRS}",)
    for name in settings.few([*_PROTOCOLS, "scans"]):
        for method, overrides in _PROPOSERS.items():
            run = Study(settings).run(name, "model=auto_register", *overrides, quick=quick)
            yield result(run, method=method, set=name)


def partial_proposer_table(rows: pd.DataFrame) -> str:
    sets = rows.groupby("set", sort=False)["test/recall"]
    lines = [[f"`{name}`", *(f"{recall:.3f}" for recall in recalls)] for name, recalls in sets]
    return with_pair_counts(markdown_table(["Recall", "`auto`", "With the network as a proposer"], lines), rows)


def partial_ablation(settings: Settings) -> Iterator[Row]:
    study = Study(settings)
    for label, change in settings.few(CHANGES.items()):
        in_training, in_scoring = ((), change) if _MEAN_FIT in change else (change, ())
        training = ("model=ma_ce_partial", "data.test_pairs=3", *in_training)
        trained = study.run("modelnet_mixed", *training, quick=_QUICK_TRAINING)
        scoring = (f"ckpt={trained.checkpoint}", "train=false", *in_scoring)
        for name in settings.few(_PROTOCOLS):
            run = study.run(name, *scoring, quick=(f"data.test_pairs={_QUICK_PAIRS}",))
            yield result(run, method=label, override=change[0] if change else "", set=name)


def partial_ablation_table(rows: pd.DataFrame) -> str:
    lines = []
    for (label, override), own in rows.groupby(["method", "override"], sort=False, dropna=False):
        cells = (f"{recall:.2f}" for recall in own["test/recall"])
        lines.append([label, "" if pd.isna(override) else f"`{override}`", *cells])
    header = ["Recall, network alone", "Override", *(f"`{name}`" for name in rows["set"].unique())]
    return with_pair_counts(markdown_table(header, lines), rows)
