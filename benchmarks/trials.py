"""An experiment's scored rows without a run folder or a report, for tables of hundreds of cells."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pandas as pd
from pytorch_lightning import seed_everything

from alignlab.core.files import write_text
from alignlab.core.seeds import derive_seed
from alignlab.lightning_modules.metrics import without_details
from alignlab.runner.configs import Configs, build, build_model
from alignlab.runner.job import plan_job

KEPT_IN = Path("outputs/trials")


def trial(overrides: Sequence[str], fresh: bool = False) -> pd.DataFrame:
    """What `samples.csv` of this run of a solver would hold.

    Rows are kept under `KEPT_IN` by their settings, so that a study can be resumed. After changing a method's code,
    delete that folder or ask for `fresh` ones.
    """
    config = plan_job(overrides, _configs()).config
    settings = json.dumps({key: config[key] for key in ("model", "data", "task", "seed")}, sort_keys=True)
    kept = KEPT_IN / f"{hashlib.sha256(settings.encode()).hexdigest()[:24]}.json"
    if fresh or not kept.exists():
        seed_everything(derive_seed(config["seed"], "weights"), verbose=False)
        solver = build_model(config["model"])
        scoring, data = build(config["task"]["scoring"]), build(config["data"])
        if training_set := data.training_set():
            solver.fit(**training_set)
        scoring.warm_up(solver, data)
        rows = [{"id": n, **scoring.score(solver, data.test_problem(n))} for n in range(data.test_size())]
        write_text(kept, json.dumps(without_details(pd.DataFrame(rows)).to_dict("list")))
    return pd.DataFrame(json.loads(kept.read_text(encoding="utf-8")))


@cache
def _configs() -> Configs:
    return Configs()
