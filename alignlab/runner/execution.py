"""One job from start to end, in this process: fit, test, and write the run's folder."""

import secrets
import sys
import time
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import torch
from pytorch_lightning import Trainer, seed_everything

from alignlab.core.errors import InputError
from alignlab.core.files import write_text
from alignlab.core.seeds import derive_seed
from alignlab.core.torch_checkpoints import FORMAT, HEADER, load_checkpoint, restore_weights, save_checkpoint
from alignlab.lightning_modules.method import MethodModule
from alignlab.lightning_modules.metrics import without_details
from alignlab.lightning_modules.solver import SolverModule
from alignlab.reports.run_page import write_run_page
from alignlab.reports.tables import write_csv
from alignlab.runner.callbacks import Progress, StepSeeds, TrainingHistory
from alignlab.runner.configs import Configs, build, build_model
from alignlab.runner.job import Job
from alignlab.runner.processes import leads
from alignlab.runner.provenance import code_and_libraries, device_name, file_record
from alignlab.runner.run_folder import RunFolder
from alignlab.runner.tracking import Tracker
from alignlab.runner.trainers import make_trainer, tamed_lightning


def execute(job: Job, folder: RunFolder) -> None:
    # Loading the configs is what makes the code in a user's config folder importable.
    Configs(job.config_dir)
    tracker: Tracker = build(job.config["logger"]) if leads(job) else Tracker()
    succeeded = False
    try:
        with tamed_lightning():
            _Execution(job, folder, tracker).run()
        succeeded = True
    finally:
        tracker.finish(succeeded)


class _Execution:
    def __init__(self, job: Job, folder: RunFolder, tracker: Tracker) -> None:
        self.job, self.folder, self.tracker, self.leads = job, folder, tracker, leads(job)
        self.config = job.config
        # Solvers that draw from NumPy's or Python's global generator are repeatable too.
        seed_everything(derive_seed(self.config["seed"], "weights"), verbose=False)
        method = build_model(self.config["model"])
        self.module = method if isinstance(method, MethodModule) else SolverModule(method)
        self.module.scoring = build(self.config["task"]["scoring"])
        self.data = build(self.config["data"])
        self.learns = self.module.automatic_optimization
        self.header = {"format": FORMAT, **asdict(job.recipe)}
        self.history = TrainingHistory(folder, self.header)

    def run(self) -> None:
        if self.learns and not self.config["train"] and self.job.checkpoint is None:
            raise InputError("train=false needs weights to score: give ckpt=pretrained, or ckpt= a checkpoint")
        if not self.learns and not self.leads:
            return
        record = self._opening_record()
        callbacks = [StepSeeds(self.config["seed"]), self.history] if self.learns else []
        trainer = make_trainer(self.job, self.learns, [Progress(), *callbacks])
        if self.leads:
            record |= self._hardware(trainer)
            self._announce(trainer, record)
            self.folder.write_record(record)
            write_text(self.folder.config_file, self.job.as_yaml())
        trainer.logger = self.tracker.start(self.job, self.folder, record["id"])

        started = time.perf_counter()
        self._fit(trainer)
        record["fit_seconds"] = round(time.perf_counter() - started, 1)
        if self.leads and self.config["train"]:
            self._save_model()
        trainer.test(self.module, datamodule=self.data, verbose=False)
        if self.leads:
            self._write_results(record | {"steps": trainer.global_step})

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
        if self.learns and self.config["train"] and trainer.strategy.root_device.type == "cpu":
            lines.append(
                "On a CPU, real data takes half a day at budget=paper and about ten minutes at budget=quick; "
                "ckpt=pretrained train=false skips training."
            )
        print("\n".join(lines), file=sys.stderr)

    def _fit(self, trainer: Trainer) -> None:
        """Leave the module with the weights to be scored: the checkpoint's, or those that validated best."""
        start = self.job.checkpoint
        if start is not None:
            checkpoint = load_checkpoint(start)
            restore_weights(self.module, checkpoint["state_dict"], start)
            if not self.config["train"]:
                self.header = checkpoint[HEADER]
        if self.config["train"]:
            trainer.fit(self.module, datamodule=self.data, ckpt_path=start if self.job.resumes else None)
            if self.history.best_weights is not None:
                self.module.load_state_dict(self.history.best_weights)

    def _save_model(self) -> None:
        save_checkpoint(self.folder.model, {HEADER: self.header, "state_dict": self.module.state_dict()})

    def _write_results(self, record: dict[str, Any]) -> None:
        if not self.config["train"]:
            # Only a copy, and written late so that a scoring run that is cut short can simply be started again.
            self._save_model()
        scored = self.folder.model if self.config["train"] else self.job.checkpoint or self.folder.model
        record["checkpoint"] = {**file_record(scored), "trained_with": self.header["choices"]}
        self.folder.write_record(record)
        metrics, samples = self.module.scores, self.module.samples
        write_csv(without_details(samples), self.folder.samples_file)
        figures = build(self.config["task"]["figures"])
        sections = figures.sections(samples, self.data)
        write_run_page(
            self.folder.report, self.job.name, metrics, self.history.curves, sections, record, self.job.as_yaml()
        )
        self.tracker.log_results(metrics, without_details(samples), figures.clouds(samples, self.data))
        self.tracker.log_figures({section.title: section.images for section in sections if section.images})
        self.folder.write_metrics(metrics)
