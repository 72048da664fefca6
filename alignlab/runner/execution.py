"""One job from start to end, in this process: fit, test, and write the run's folder."""

import secrets
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from hydra.conf import HydraConf
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Trainer, __version__, seed_everything
from pytorch_lightning.callbacks import StochasticWeightAveraging
from pytorch_lightning.loggers.logger import DummyLogger

from alignlab.core.checkpoints import HEADER
from alignlab.core.errors import InputError, unknown_name
from alignlab.core.files import write_text
from alignlab.core.seeds import derive_seed
from alignlab.core.torch_checkpoints import save_checkpoint
from alignlab.lightning_modules.metrics import without_details
from alignlab.reports.run_page import write_run_page
from alignlab.reports.tables import write_csv
from alignlab.runner.assembly import assemble
from alignlab.runner.configs import Configs, as_running
from alignlab.runner.fingerprints import fingerprints
from alignlab.runner.history import TrainingHistory
from alignlab.runner.instantiation import build
from alignlab.runner.job import Job
from alignlab.runner.lightning_context import lightning_context
from alignlab.runner.own_loaders import replay_training_loaders
from alignlab.runner.processes import is_rank_zero
from alignlab.runner.provenance import code_and_libraries, device_name, file_record
from alignlab.runner.run_folder import RunFolder
from alignlab.runner.step_seeds import StepSeeds
from alignlab.runner.tracking import make_trackers
from alignlab.runner.trainers import make_trainer


def execute(job: Job, folder: RunFolder) -> None:
    # Loading the configs is what makes the code in a user's config folder importable.
    Configs(job.config_dir)
    with lightning_context(), as_running(_hydra_config(job, folder)):
        _Execution(job.in_folder(folder.path), folder).run()


def _hydra_config(job: Job, folder: RunFolder) -> DictConfig:
    """What a user's own classes may ask of `HydraConfig.get()`."""
    hydra = HydraConf()
    hydra.job.name, hydra.overrides.task = "alignlab", job.overrides
    hydra.runtime.choices = job.config["names"]
    hydra.runtime.cwd, hydra.runtime.output_dir = str(Path.cwd()), str(folder.path)
    # Lightning reads this when it starts further processes.
    hydra.run.dir = str(folder.path)
    return OmegaConf.create({"hydra": hydra})


class _Execution:
    def __init__(self, job: Job, folder: RunFolder) -> None:
        self.job, self.folder, self.config = job, folder, job.config
        self.is_rank_zero = is_rank_zero(job)
        # Solvers that draw from NumPy's or Python's global generator are repeatable too.
        seed_everything(derive_seed(self.config["seed"], "weights"), verbose=False)
        self.module = assemble(job)
        self.data = build(self.config["data"])
        self.trackers = make_trackers(self.config.get("logger"))
        self.history = TrainingHistory(folder)

    def run(self) -> None:
        if self.job.learns and not self.config["train"] and self.job.checkpoint is None:
            raise InputError("train=false needs weights to score: give ckpt=pretrained, or ckpt= a checkpoint")
        if not self.job.learns and not self.is_rank_zero:
            return
        record = self._opening_record()
        callbacks = [StepSeeds(self.config["seed"]), self.history] if self.job.learns else []
        trainer = make_trainer(self.job, self.folder, callbacks)
        if self.job.learns:
            replay_training_loaders(trainer, self.config["seed"])
        with ExitStack() as closing:
            if self.is_rank_zero:
                record |= self._hardware(trainer)
                self._announce(trainer, record)
                self.folder.write_record(record)
                write_text(self.folder.config_file, self.job.as_yaml())
            self._start_loggers(trainer, record["id"], closing)
            started = time.perf_counter()
            if self.config["train"]:
                self._fit(trainer)
            record |= {"fit_seconds": round(time.perf_counter() - started, 1), "steps": trainer.global_step}
            if self.config.get("search"):
                record["validation"] = self._validate(trainer)
            trainer.test(self.module, datamodule=self.data, verbose=False)
            if self.is_rank_zero:
                self._write_results(record)

    def _start_loggers(self, trainer: Trainer, run_id: str, closing: ExitStack) -> None:
        if self.config["trainer"].get("logger") is False or trainer.barebones:
            self.trackers = []
        for tracker in self.trackers:
            # Every process needs a logger, since callbacks look for one; Lightning's own write only in the first.
            logger = tracker.logger or DummyLogger()
            if self.is_rank_zero:
                closing.push(lambda error, *_, tracker=tracker: tracker.finish(error is None))
                logger = tracker.start(self.job, self.folder, run_id) or logger
            trainer.loggers = [*trainer.loggers, logger]

    def _opening_record(self) -> dict[str, Any]:
        earlier = self.folder.record() if self.job.resumes and self.folder.record_file.exists() else {}
        return {
            "id": earlier.get("id", secrets.token_hex(8)),
            "started": earlier.get("started", datetime.now(UTC).isoformat(timespec="seconds")),
            "overrides": earlier.get("overrides", self.job.overrides),
            "started_from": earlier.get("started_from", self.job.checkpoint and file_record(self.job.checkpoint)),
            "resumed": self.job.resumes,
            "data": self.data.describe(),
            **code_and_libraries(),
            "fingerprints": fingerprints(self.job, self.data),
        }

    def _hardware(self, trainer: Trainer) -> dict[str, Any]:
        return {
            "device": device_name(trainer.strategy.root_device),
            "processes": trainer.world_size,
            "threads": torch.get_num_threads(),
            "precision": trainer.precision,
        }

    def _announce(self, trainer: Trainer, record: dict[str, Any]) -> None:
        names = " ".join(f"{group}={name}" for group, name in self.config["names"].items() if name)
        lines = [f"{names} on {record['processes']} x {record['device']}", f"Folder: {self.folder.path}"]
        if not self.job.learns and self.job.processes > 1:
            lines.append(f"A solver runs in one process, not in the {self.job.processes} that the trainer asks for.")
        trains_on_a_cpu = self.job.learns and self.config["train"] and trainer.strategy.root_device.type == "cpu"
        # The other budgets, and the demos' limits, shorten the epochs.
        whole_epochs = self.config["data"].get("steps_per_epoch", 0) is None
        if trains_on_a_cpu and whole_epochs and self.config["names"]["budget"] == "paper":
            lines.append(
                "On a CPU, budget=paper takes half a day or more, and budget=quick about ten minutes; "
                "ckpt=pretrained train=false skips training."
            )
        print("\n".join(lines), file=sys.stderr)

    def _fit(self, trainer: Trainer) -> None:
        """Leave the module with the weights that validated best, and save those."""
        trainer.fit(self.module, datamodule=self.data, ckpt_path=self.job.checkpoint if self.job.resumes else None)
        # That callback puts its average in place only after the last validation.
        averaged = any(isinstance(callback, StochasticWeightAveraging) for callback in trainer.callbacks)  # type: ignore[attr-defined]
        if self.history.best_weights is not None and not averaged:
            self.module.load_state_dict(self.history.best_weights)
        if self.is_rank_zero:
            self._save_model()

    def _validate(self, trainer: Trainer) -> dict[str, float]:
        """The validation metrics of the model that is kept, one of which a search optimises."""
        trainer.limit_val_batches = self.config["trainer"].get("limit_val_batches", 1.0)
        metrics: dict[str, float] = dict(*trainer.validate(self.module, datamodule=self.data, verbose=False)[:1])
        if self.config["search"]["metric"] not in metrics:
            raise unknown_name("search.metric", self.config["search"]["metric"], metrics)
        return metrics

    def _save_model(self) -> None:
        # With its version, Lightning's `ckpt_path=` takes the file too.
        weights = {"state_dict": self.module.state_dict(), "pytorch-lightning_version": __version__}
        save_checkpoint(self.folder.model, {HEADER: self.module.header, **weights})

    def _write_results(self, record: dict[str, Any]) -> None:
        if not hasattr(self.module, "samples"):
            raise InputError("the trainer's settings leave nothing to test, and a run ends with a test")
        if not self.config["train"]:
            # Only a copy, and written late so that a scoring run that is cut short can simply be started again.
            self._save_model()
        scored = self.folder.model if self.config["train"] else self.job.checkpoint or self.folder.model
        assert self.module.header is not None
        record["checkpoint"] = {**file_record(scored), "trained_with": self.module.header["choices"]}
        record["averaged_columns"] = self.module.scoring.averaged_columns()
        self.folder.write_record(record)
        metrics, samples = self.module.scores, self.module.samples
        write_csv(without_details(samples), self.folder.samples_file)
        if hasattr(self.data, "write_results"):
            self.data.write_results(samples, self.folder.path)
        figures = build(self.config["task"]["figures"])
        sections = figures.sections(samples, self.data)
        task, curves = self.config["task"]["name"], self.history.curves
        write_run_page(self.folder.report, self.job.name, task, metrics, curves, sections, record, self.job.as_yaml())
        pictures = {section.title: section.images for section in sections if section.images}
        for tracker in self.trackers:
            tracker.log_test(without_details(samples), figures.clouds(samples, self.data), pictures)
        self.folder.write_metrics(metrics)
