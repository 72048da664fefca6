"""Which runs are replicates of one setting, and the fewest labels that say how the settings differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import pandas as pd

from alignlab.runner.configs import flatten
from alignlab.runner.recipes import TRAINING_CHOICES
from alignlab.runner.run_folder import RunFolder

# The last parts of keys that say where a run was made or what it showed, which is no part of its setting.
_INCIDENTAL = {
    *("accelerator", "device", "devices", "num_nodes", "strategy", "num_workers"),
    *("cache_dir", "data_dir", "default_root_dir", "dirpath"),
    *("logger", "log_every_n_steps", "enable_model_summary", "enable_progress_bar", "profiler"),
}
# For the keys of each group, the choices that go with them, beyond the experiment, its data and the budget. A model's
# name does not stand for its data's keys: two models that were tested on different pairs must not look comparable.
_IMPLIED_BY = {
    "model": ["model"],
    "ckpt": ["model"],
    "trained on": ["model"],
    "ckpt sha256": ["model", "ckpt"],
    **{group: ["model", group] for group in TRAINING_CHOICES},
}
_CODE, _DATA = "code version", "data version"
_DIGESTS = (_CODE, _DATA, "ckpt sha256")


@dataclass(frozen=True)
class Run:
    """A finished run's folder, with its config and record read once."""

    folder: RunFolder
    config: dict[str, Any]
    record: dict[str, Any]

    @classmethod
    def read(cls, folder: RunFolder) -> "Run":
        return cls(folder, folder.config(), folder.record())

    @property
    def trained(self) -> bool:
        """Whether it took gradient steps, unlike a solver or a checkpoint that was only scored."""
        return self.config["train"] and ("network" in self.config["model"] or self.folder.curves_file.exists())

    @property
    def trained_on(self) -> str:
        """The experiment and budget behind a checkpoint that was only scored."""
        if self.config["train"] or not self.record["started_from"]:
            return ""
        names = self.record["checkpoint"]["trained_with"]
        return f"{names['experiment'] or names['data']}, {names['budget']}"


@dataclass(frozen=True)
class Replicates:
    """The runs of one setting, one a seed.

    Attributes:
        labels: The experiment, the model, and whatever else tells this setting from the others.
        superseded: Earlier runs of seeds that were run again.
    """

    labels: dict[str, str]
    runs: list[Run]
    superseded: list[Run]


def group_replicates(runs: Sequence[Run]) -> list[Replicates]:
    """One task's settings in the order of their first runs; versions of one setting stand together, newest first."""
    labels = _labels(runs)
    groups = []
    for _, setting in labels.groupby([column for column in labels if column not in _DIGESTS], sort=False):
        newest_first = sorted(setting.index, key=lambda row: runs[row].record["started"], reverse=True)
        for _, version in setting.loc[newest_first].groupby(list(labels), sort=False):
            by_seed: dict[str, list[Run]] = {}
            for row in version.index:
                by_seed.setdefault(_seeds(runs[row]), []).append(runs[row])
            superseded = [run for repeats in by_seed.values() for run in repeats[1:]]
            groups.append(Replicates(dict(version.iloc[0]), [repeats[0] for repeats in by_seed.values()], superseded))
    return groups


def _labels(runs: Sequence[Run]) -> pd.DataFrame:
    """A row of text for each run. A key earns a column where it differs between runs that chose the same configs."""
    settings = _settings_table(runs)
    text = settings.fillna("")

    def differs(key: str, context: list[str]) -> bool:
        return settings[key].groupby([text[column] for column in context]).nunique().max() > 1

    columns = ["experiment", "model"]
    columns += ["data"] if differs("data", ["experiment"]) else []
    columns += [group for group in ("budget", *TRAINING_CHOICES) if settings[group].nunique() > 1]
    for key in settings.columns.drop(["experiment", "model", "data", "budget", *TRAINING_CHOICES, _CODE]):
        # The other groups read their figures from the budget, and would only repeat its columns.
        own = settings[key].dropna()
        repeats = any((text.loc[own.index, column] == own).all() for column in columns if column.startswith("budget."))
        context = ["experiment", "data", "budget", *_IMPLIED_BY.get(key.split(".")[0], [])]
        if differs(key, context) and (key.startswith("budget.") or not repeats):
            columns.append(key)
    columns += [_CODE] if differs(_CODE, columns) else []
    return text[columns].apply(lambda column: _shortened(column) if column.name in _DIGESTS else column)


def _settings_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A key that a run leaves out is empty text, which differs from any value. One that cannot apply to it is NaN."""
    settings = [_settings(run) for run in runs]
    keys = sorted(dict.fromkeys(key for own in settings for key in own), key=lambda key: not key.startswith("budget."))
    table = pd.DataFrame(settings, columns=keys, dtype=object)
    # Runs from before fingerprints had other keys. The code's version tells them apart, rather than each of those.
    table = table.mask(table.isna() & table.notna().groupby(table[_CODE] == "").transform("any"), "")
    training = [key for key in table if key.split(".")[0] in TRAINING_CHOICES or key == "trainer.precision"]
    table.loc[[not run.trained for run in runs], training] = None
    return table


def _settings(run: Run) -> dict[str, str | None]:
    config, record, names = run.config, run.record, run.config["names"]
    start, fingerprints = record["started_from"] or {}, record.get("fingerprints") or {}
    return {
        "experiment": names["experiment"] or names["data"],
        **{group: names[group] for group in ("model", "data", "budget")},
        **{group: _choice(names[group]) if group in names else None for group in TRAINING_CHOICES},
        **{key: str(value) for key, value in _keys(run).items() if not key.endswith(".seed")},
        # What `auto` came to on that machine.
        "trainer.precision": str(record.get("precision", config["trainer"].get("precision"))),
        "trained on": run.trained_on,
        "ckpt": start.get("path", ""),
        "ckpt sha256": start.get("sha256", ""),
        "data copy": None if fingerprints else record["data"].get("path", ""),
        _DATA: str(fingerprints.get("data")) if fingerprints else None,
        _CODE: str(fingerprints.get("code")) if fingerprints else "",
    }


def _keys(run: Run) -> dict[str, Any]:
    groups = ("model", "data", "budget", "task", "trainer", *TRAINING_CHOICES)
    keys = flatten({group: run.config[group] for group in groups if isinstance(run.config.get(group), dict)})
    return {key: value for key, value in keys.items() if _counts(key)}


def _counts(key: str) -> bool:
    parts = key.split(".")
    # A trainer's argument may be a whole config, such as a strategy's.
    return parts[1 if parts[0] == "trainer" else -1] not in _INCIDENTAL


def _seeds(run: Run) -> str:
    return repr([run.config["seed"], sorted(item for item in _keys(run).items() if item[0].endswith(".seed"))])


def _choice(name: str | list[str] | None) -> str:
    return ("+".join(sorted(name)) if isinstance(name, list) else name) or "none"


def _shortened(digests: pd.Series) -> pd.Series:
    length = next(length for length in count(8) if digests.str[:length].nunique() == digests.nunique())
    return digests.str[:length].replace("", "unrecorded")
