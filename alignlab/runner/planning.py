"""From overrides to a job: composing its config, checking it, and resolving it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.utils import get_object
from omegaconf import DictConfig, OmegaConf, open_dict

from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.runner.configs import LIST_GROUPS, Configs, as_running, flatten, plain_errors, update_settings
from alignlab.runner.gpus import gpus_or
from alignlab.runner.inheritance import checkpoint_path, choices_of, with_checkpoint
from alignlab.runner.job import RUN_FOLDER, Job, entries
from alignlab.runner.overrides import checked_config, key_of, readable_overrides, unread_overrides
from alignlab.runner.recipes import CHOICES, Recipe

_ALWAYS_READ = ("seed", "train", "ckpt", "cache_dir", "data_dir", "output_dir", "model", "data", "trainer", "search")
_TASK_PARTS = ("task.name", "task.scoring", "task.figures", "task.headline")
_TRAINING_NODES = ("optimizer", "scheduler", "compile")
_TRAINING_ARGUMENTS = ("accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm", "val_check_interval")
_TRAINING_CALLBACKS = (".EarlyStopping", ".ModelCheckpoint", ".LearningRateMonitor")


def plan_job(
    overrides: Sequence[str], configs: Configs, hydra_settings: Mapping[str, Any] | None = None, may_resume: bool = True
) -> Job:
    """Compose and check a job's config.

    Args:
        hydra_settings: What a launcher knows of the job, under keys such as `hydra.job.num`.
        may_resume: False takes only the weights from a checkpoint that also holds a training's state.
    """
    overrides = readable_overrides(overrides)
    keys = set(map(key_of, overrides))
    # Settings wait until it is known which model and data a checkpoint brings, since only those may have them.
    early = [given for given in overrides if "ckpt" not in keys or "." not in key_of(given).removeprefix("hydra.")]
    config, resumes = checked_config(early, configs), False
    with plain_errors():
        path = checkpoint_path(config)
        if path is not None:
            config, resumes = with_checkpoint(config, path, overrides, configs, may_resume)
        elif early != overrides:
            config = checked_config(overrides, configs)
        choices = choices_of(config, configs)
        _normalise(config)
        update_settings(config, dict.fromkeys(("hydra.runtime.output_dir", "hydra.run.dir"), RUN_FOLDER))
        update_settings(config, {"hydra.job.num": 0, "hydra.job.id": "0", **(hydra_settings or {})})
        with as_running(config):
            _check_basics(config)
            _check_tasks_agree(config, choices)
            _apply_limits(config, keys)
            _keep_given_gradient_limit(config, keys)
            learns = _is_network(config.model)
            unused = [] if learns and config.train else _training_nodes(config)
            unread = unread_overrides(overrides, config, _read_nodes(config, unused), unused)
            unresolved, resolved = _as_trees(config, unused)
    if unused:
        choices = {group: choices[group] for group in CHOICES + ("callbacks",) * bool(resolved.get("callbacks"))}
    resolved = {"names": choices, **resolved, "ckpt": None if path is None else str(path)}
    recipe = Recipe.of_run(choices, flatten(unresolved), overrides)
    return Job(resolved, unresolved, recipe, overrides, configs.config_dir, learns, unread, resumes)


def _normalise(config: DictConfig) -> None:
    """Bring other ways that an experiment's yaml has of saying the same into the one that the runner reads."""
    written: Any = OmegaConf.to_container(config)
    if written["output_dir"] is None:
        config.output_dir = written["hydra"]["run"]["dir"] or None
    for group in LIST_GROUPS:
        if isinstance(written.get(group), list):
            config[group] = {f"entry_{number}": entry for number, entry in enumerate(written[group])}


def _check_basics(config: DictConfig) -> None:
    whole("seed", config.seed, least=0)
    whole("test_seed", config.test_seed, least=0)
    if config.compile not in (None, True, False):
        raise InputError(f"compile must be true, false or null, not {config.compile!r}")
    if config.trainer.devices in ("auto", -1):
        config.trainer.devices = 1 if config.trainer.accelerator == "cpu" else gpus_or(1)
    devices = config.trainer.devices
    if not OmegaConf.is_list(devices) and not (isinstance(devices, int) and devices > 0):
        raise InputError(f"trainer.devices must be a count, a list of GPUs or auto, not {devices!r}")
    metric = OmegaConf.select(config, "search.metric", default="val/")
    if not str(metric).startswith("val/"):
        raise InputError(f"search.metric must begin with val/, not be {metric}: a search must not see the test")


def _check_tasks_agree(config: DictConfig, choices: dict[str, Any]) -> None:
    if "task" not in config:
        raise InputError(f"data={choices['data']} names no task; add `/task/NAME` to the defaults of its yaml")
    if "task" not in config.model:
        raise InputError(f"model={choices['model']} names no task; add `task: {config.task.name}` to its yaml")
    if config.model.task != config.task.name:
        raise InputError(
            f"model={choices['model']} is for {config.model.task}, but data={choices['data']} is for {config.task.name}"
        )


def _apply_limits(config: DictConfig, given: set[str]) -> None:
    """Hold the budget to what a small dataset can use, except where the user set a figure."""
    with open_dict(config):
        limits = config.data.pop("limits", {})
    for name, limit in limits.items():
        budget = config.budget[config.task.name]
        if f"budget.{config.task.name}.{name}" not in given:
            budget[name] = limit if budget[name] is None else min(budget[name], limit)


def _keep_given_gradient_limit(config: DictConfig, given: set[str]) -> None:
    """An optimiser's own limit replaces the one in the model's yaml, but not one that the user gave the model."""
    key = "optimizer.max_gradient_norm"
    if "model.max_gradient_norm" in given and key not in given and OmegaConf.select(config, key) is not None:
        update_settings(config, {key: None})


def _is_network(model: DictConfig) -> bool:
    if "network" in model or model.get("_target_", "").startswith("alignlab.solvers."):
        return "network" in model
    try:
        return hasattr(get_object(model._target_), "configure_optimizers")
    except ImportError as error:
        raise InputError(f"cannot import a class that the config names: {error.__cause__ or error}") from error


def _training_nodes(config: DictConfig) -> list[str]:
    callbacks = entries(config.get("callbacks")).items()
    idle = [f"callbacks.{key}".rstrip(".") for key, entry in callbacks if entry._target_.endswith(_TRAINING_CALLBACKS)]
    return [*_TRAINING_NODES, *idle, *(f"trainer.{name}" for name in _TRAINING_ARGUMENTS)]


def _read_nodes(config: DictConfig, unused: list[str]) -> list[str]:
    objects = [f"{group}.{key}".rstrip(".") for group in LIST_GROUPS for key in entries(config.get(group))]
    return [node for node in (*_ALWAYS_READ, *_TASK_PARTS, *_TRAINING_NODES, *objects) if node not in unused]


def _as_trees(config: DictConfig, unused: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The config, unresolved and resolved, less what this job does not use, which must not make it a new one."""
    keys: Any = [key for key in config if key != "hydra"]
    unresolved: Any = OmegaConf.to_container(OmegaConf.masked_copy(config, keys))
    for key in ("cache_dir", "data_dir", "output_dir"):
        if config[key] is not None:
            config[key] = str(Path(str(config[key])).expanduser().absolute())
    nodes = {key: config[key] for key in keys}
    resolved: dict[str, Any] = {
        key: OmegaConf.to_container(node, resolve=True, throw_on_missing=True) if OmegaConf.is_config(node) else node
        for key, node in nodes.items()
    }
    for tree in (unresolved, resolved):
        tree["budget"] = {task: budget for task, budget in tree["budget"].items() if task == config.task.name}
        for node in unused:
            parent, _, key = node.rpartition(".")
            (tree[parent] if parent else tree).pop(key, None)
        if not tree.get("callbacks"):
            tree.pop("callbacks", None)
    return unresolved, resolved
