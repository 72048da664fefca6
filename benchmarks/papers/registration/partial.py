"""The tables of `ma_ce_partial`: the shipped weights, and what each change to the paper's network is worth."""

from alignlab.runner.run_folder import RunFolder
from benchmarks.papers.registration.publishing import publish
from benchmarks.papers.registration.runs import Study

_PROTOCOLS = ("modelnet_resampled", "modelnet_partial")
_QUICK_SHIPPED_PAIRS = 1000
_QUICK_AUTO_PAIRS = 300
_QUICK_PAIRS = 150
_PROPOSERS = {
    "auto": (),
    "proposer": (
        "model.proposers=[{_target_:alignlab.api.models.load_solver,method:ma_ce_partial,task:registration}]",
    ),
}
_QUICK_TRAINING = ("budget.registration.epochs=1", "data.steps_per_epoch=500", "data.validation_pairs=4")
_UNTRAINED = "Control: no training, with the robust fit"
_MEAN_FIT = "model.network.robust=false"
_CHANGES = {
    "All changes on": (),
    "DeepGMR's centred features": ("model.network.local=false",),
    "The paper's attention, blind to positions": ("model.network.geometric=false",),
    "16 components": ("model.network.components=16",),
    "No overlap weights": ("model.network.overlap=false",),
    "Only the pose supervised": ("model.supervise_shares=false",),
    "Trained on the paper's pairs": ("data.training_pairs=[{resample:false,keep:1.0}]",),
    _UNTRAINED: ("model.learning_rate=0", "data.steps_per_epoch=30"),
}


def partial(study: Study) -> None:
    weights = ("model=ma_ce_partial", "ckpt=pretrained", "train=false")
    pairs = study.if_quick(f"data.test_pairs={_QUICK_SHIPPED_PAIRS}")
    runs = [
        study.run(f"partial/shipped/{name}", f"experiment={name}", *weights, *pairs) for name in (*_PROTOCOLS, "scans")
    ]
    keys = ("recall", "refined_recall", "sure", "sure_but_wrong")
    rows = [
        [f"`{run.config()['names']['experiment']}`", *(f"{run.metrics()[f'test/{key}']:.3f}" for key in keys)]
        for run in runs
    ]
    publish("partial", ["Test set", "Recall, network alone", "Refined", "`sure`", "`sure` but wrong"], rows, runs)


def partial_proposer(study: Study) -> None:
    rows, runs = [], []
    for name in (*_PROTOCOLS, "scans"):
        settings = (
            f"experiment={name}",
            "model=auto_register",
            *study.if_quick(f"data.test_pairs={_QUICK_AUTO_PAIRS}"),
        )
        both = [study.run(f"partial/{how}/{name}", *settings, *more) for how, more in _PROPOSERS.items()]
        rows.append([f"`{name}`", *(f"{run.metrics()['test/recall']:.3f}" for run in both)])
        runs += both
    publish("partial_proposer", ["Recall", "`auto`", "With the network as a proposer"], rows, runs)


def partial_ablation(study: Study) -> None:
    scored = {
        label: _scores(study, f"{number}", _trained(study, number, change))
        for number, (label, change) in enumerate(_CHANGES.items())
    }
    scored["One fit to all means, as in the paper"] = _scores(study, "mean_fit", _trained(study, 0, ()), _MEAN_FIT)
    rows = [
        [label, f"`{_CHANGES.get(label, [_MEAN_FIT])[0]}`" if _CHANGES.get(label, True) else "", *map(_recalls, runs)]
        for label, runs in scored.items()
    ]
    rows.sort(key=lambda row: row[0] == _UNTRAINED)
    header = ["Recall, alone / refined", "Override", *(f"`{name}`" for name in _PROTOCOLS)]
    publish("partial_ablation", header, rows, [run for runs in scored.values() for run in runs])


def _trained(study: Study, number: int, change: tuple[str, ...]) -> RunFolder:
    settings = ("experiment=modelnet_mixed", "data.test_pairs=3", *study.if_quick(*_QUICK_TRAINING), *change)
    return study.run(f"partial/{number}/training", *settings)


def _scores(study: Study, name: str, trained: RunFolder, *settings: str) -> list[RunFolder]:
    scoring = (f"ckpt={trained.model}", "train=false", *settings, *study.if_quick(f"data.test_pairs={_QUICK_PAIRS}"))
    return [study.run(f"partial/{name}/{protocol}", f"experiment={protocol}", *scoring) for protocol in _PROTOCOLS]


def _recalls(run: RunFolder) -> str:
    return f"{run.metrics()['test/recall']:.2f} / {run.metrics()['test/refined_recall']:.2f}"
