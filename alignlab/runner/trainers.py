"""A Lightning Trainer from the `trainer` config, fitted to the hardware."""

import os
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.plugins import CheckpointIO, ClusterEnvironment, Precision, TorchCheckpointIO
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment

from alignlab.core.errors import InputError
from alignlab.core.torch_checkpoints import load_checkpoint, save_checkpoint
from alignlab.runner.instantiation import build
from alignlab.runner.job import Job, entries
from alignlab.runner.progress import Progress
from alignlab.runner.run_folder import RunFolder


class _SafeCheckpoints(TorchCheckpointIO):
    """Lightning's own writer moves the file in from another disk, which is not atomic."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if "://" in str(path):
            super().save_checkpoint(checkpoint, path, storage_options)
        else:
            save_checkpoint(Path(path), checkpoint)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return load_checkpoint(Path(path))


def make_trainer(job: Job, folder: RunFolder, own_callbacks: list[Callback]) -> Trainer:
    """Any argument of Lightning's may stand in the config. Callbacks and plugins join the runner's own."""
    settings = build(job.config["trainer"])
    on_gpu = _choose_hardware(settings, job)
    if not job.learns:
        settings.update(devices=1, num_nodes=1, strategy="auto", max_epochs=1, limit_val_batches=0)
    elif job.processes > 1:
        # Batch norm is the one thing that would let the number of devices change the experiment.
        settings = {"strategy": "ddp", "sync_batchnorm": on_gpu, **settings}
    if any(start in str(settings.get("strategy")) for start in ("spawn", "fork", "notebook")):
        raise InputError("a run starts its own processes, in scripts and notebooks alike; use trainer.strategy=ddp")

    chosen = [build(entry) for entry in entries(job.config.get("callbacks")).values()]
    callbacks = [*own_callbacks, *chosen, *_listed(settings.pop("callbacks", None))]
    plugins = _listed(settings.pop("plugins", None))
    if not _holds(plugins, CheckpointIO):
        plugins.append(_SafeCheckpoints())
    if not _holds(plugins, ClusterEnvironment):
        plugins += _environment(job)
    defaults: dict[str, Any] = {
        "num_sanity_val_steps": 0,
        "default_root_dir": folder.path,
        "enable_checkpointing": _holds(callbacks, Checkpoint),
        "enable_model_summary": False,
    }
    if (
        not settings.get("barebones")
        and settings.get("enable_progress_bar", True)
        and not _holds(callbacks, ProgressBar)
    ):
        callbacks.append(Progress())
    if settings.get("logger", True) is True:
        # Those of the `logger` group are added once the run has started.
        settings["logger"] = False
    try:
        trainer = Trainer(**{**defaults, **settings}, callbacks=callbacks, plugins=plugins)
    except TypeError as error:
        raise InputError(f"bad trainer settings: {error}") from error
    if job.learns and trainer.world_size != job.processes:
        raise InputError(
            f"the config asks for {job.processes} processes, but the trainer would use {trainer.world_size}"
        )
    return trainer


def _choose_hardware(settings: dict[str, Any], job: Job) -> bool:
    """Settle the accelerator and the precision, and say whether the first is a GPU."""
    if settings["accelerator"] == "auto":
        # Not Lightning's `auto`: Apple's GPUs have no float64, in which poses are computed.
        settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    on_gpu = settings["accelerator"] != "cpu"
    if on_gpu and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA GPU on this machine; use trainer=cpu, or install a CUDA build of torch")
    if not job.learns:
        settings["precision"] = "32-true"
    elif _holds(_listed(settings.get("plugins")), Precision):
        del settings["precision"]
    elif settings["precision"] == "auto":
        settings["precision"] = "bf16-mixed" if _computes_in_bfloat16(on_gpu) else "32-true"
    return on_gpu


def _environment(job: Job) -> list[ClusterEnvironment]:
    """Who starts the processes. Left to itself, Lightning would take a SLURM job of one task for the whole run."""
    tasks = int(os.environ["SLURM_NTASKS"]) if SLURMEnvironment.detect() else 1
    if not job.learns or job.processes == 1:
        return [LightningEnvironment()]
    if tasks == 1:
        return [] if TorchElasticEnvironment.detect() else [LightningEnvironment()]
    if tasks != job.processes or "SLURM_NTASKS_PER_NODE" not in os.environ:
        raise InputError(
            f"SLURM gave {tasks} tasks to a run of {job.processes} processes; ask for --ntasks-per-node={job.devices}"
        )
    # Requeueing is the launcher's job, and the run resumes from its own checkpoint.
    return [SLURMEnvironment(auto_requeue=False)]


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return [] if value is None else list(value) if isinstance(value, list) else [value]


def _holds(objects: list[Any], kind: type) -> bool:
    return any(isinstance(item, kind) for item in objects)


def _computes_in_bfloat16(on_gpu: bool) -> bool:
    """Whether the hardware does; emulated, it is slower than float32."""
    if on_gpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
