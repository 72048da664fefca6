"""Experiments for the benchmarks: run by `alignlab.run` or `alignlab.sweep`, and read back from their run folders."""

import hashlib
import json
import os
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

import alignlab
from alignlab.core.errors import MissingDataError
from benchmarks.harness import Settings

OPTIONS: dict[str, dict[str, Any]] = {
    "--budget": {"default": "quick", "help": "paper, hour or quick, which is the default"},
    "--override": {"action": "append", "default": [], "metavar": "KEY=VALUE", "help": "one more for every run"},
}
RESUMABLE_OPTIONS = OPTIONS | {
    "--runs": {"type": Path, "default": Path("outputs/benchmarks"), "help": "where run folders are kept"}
}


@dataclass(frozen=True)
class Run:
    """A finished run: the overrides that it was asked for with, and the files that docs/experiments.md describes."""

    folder: Path
    overrides: tuple[str, ...]

    @cached_property
    def metrics(self) -> dict[str, float]:
        return dict(json.loads((self.folder / "metrics.json").read_text(encoding="utf-8")))

    @cached_property
    def record(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "run.json").read_text(encoding="utf-8")))

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(yaml.safe_load((self.folder / "config.yaml").read_text(encoding="utf-8")))

    @cached_property
    def samples(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / "samples.csv")

    @cached_property
    def curves(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / "curves.csv")

    @property
    def checkpoint(self) -> Path:
        return self.folder / "model.ckpt"


def run(settings: Settings, experiment: str, *overrides: str) -> Run:
    """A short job, in this process. Tables share it while the command lasts, and nothing is kept for the next."""
    words = overrides_for(settings, experiment, *overrides)
    folder = settings.scratch / _folder_name(words)
    if not (folder / "metrics.json").exists():
        with redirect_stdout(sys.stderr):
            alignlab.run([*words, f"output_dir={folder}"])
    return Run(folder, words)


def resumable_run(settings: Settings, experiment: str, *overrides: str) -> Run:
    """A long job, as a sweep of one under `--runs`. The sweep decides whether to skip it, resume it or run it anew."""
    if settings.smoke:
        return run(settings, experiment, *overrides)
    words = overrides_for(settings, experiment, *overrides)
    folder = settings.options.runs.absolute() / _folder_name(words)
    with redirect_stdout(sys.stderr):
        reported = alignlab.sweep([*words, f"output_dir={folder}"]).iloc[0]
    # The folder may also hold this job as other code or data ran it. The right run has the metrics just reported.
    newest_first = sorted(folder.glob("*/metrics.json"), key=lambda file: -file.stat().st_mtime_ns)
    runs = (Run(file.parent, words) for file in newest_first)
    return next(run for run in runs if _same(run.metrics, reported))


def overrides_for(settings: Settings, experiment: str, *overrides: str) -> tuple[str, ...]:
    budget = settings.pick(settings.options.budget, smoke="smoke")
    # A smoke run fetches nothing. The demos' data is generated, so they have no such setting.
    offline = ["data.places.download=false"] if settings.smoke and not experiment.startswith("demo_") else []
    return (f"experiment={experiment}", f"budget={budget}", *overrides, *offline, *settings.options.override)


def build_data(*overrides: str) -> Any:
    """An experiment's data module, for benchmarks that call a method themselves."""
    return alignlab.build(overrides)[1]


def data_folder(name: str) -> Path:
    """A folder under `ALIGNLAB_DATA`, for data that no experiment reads."""
    if not (folder := Path(os.environ.get("ALIGNLAB_DATA", ""), name)).is_dir():
        raise MissingDataError(f"set ALIGNLAB_DATA to the folder that holds {name}")
    return folder


def build_solver(*overrides: str) -> Any:
    return alignlab.build(overrides)[0].eval().as_solver()


def _same(metrics: dict[str, float], reported: pd.Series) -> bool:
    return bool(pd.Series(metrics, dtype=float).equals(reported.reindex(list(metrics)).astype(float)))


def _folder_name(words: tuple[str, ...]) -> str:
    return f"{words[0].removeprefix('experiment=')}-{hashlib.sha256(' '.join(words).encode()).hexdigest()[:12]}"
