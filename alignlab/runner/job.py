"""From overrides to a job: one fully resolved experiment, as plain values that another process can take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.runner.configs import Configs, flatten, plain_errors, readable_overrides, update_settings
from alignlab.runner.recipes import CHOICES, Recipe, pretrained_path
from alignlab.runner.run_folder import RunFolder


@dataclass(frozen=True)
class Job:
    """One run to be made.

    Attributes:
        config: Resolved. Its `names` are the chosen configs, and its `ckpt` is None or an absolute path.
        recipe: What the run's checkpoints will remember.
        resumes: Whether training goes on from the state in `ckpt`, rather than starting from its weights.
        sweep: The name of the sweep that the job belongs to.
    """

    config: dict[str, Any]
    recipe: Recipe
    overrides: list[str]
    config_dir: str | None
    resumes: bool = False
    sweep: str | None = None

    @property
    def name(self) -> str:
        names = self.config["names"]
        return f"{names['experiment'] or names['data']}-{names['model']}".replace("/", "_")

    @property
    def checkpoint(self) -> Path | None:
        return None if self.config["ckpt"] is None else Path(self.config["ckpt"])

    @property
    def processes(self) -> int:
        devices = self.config["trainer"]["devices"]
        return int(self.config["trainer"]["num_nodes"] * (len(devices) if isinstance(devices, list) else devices))

    @property
    def setting(self) -> str:
        """A label that runs share when they differ only in their seed, or in where and how they were run."""
        groups = ("model", "data", "task", "budget")
        changes = [given for given in self.overrides if given.lstrip("+~").startswith(groups) and "_dir=" not in given]
        return " ".join([self.name, *(given for given in changes if given.partition("=")[0] not in ("model", "data"))])

    def resumed_from(self, checkpoint: Path) -> "Job":
        return replace(self, config={**self.config, "ckpt": str(checkpoint)}, resumes=True)

    def as_yaml(self) -> str:
        return OmegaConf.to_yaml(self.config)


def plan_job(overrides: Sequence[str], configs: Configs) -> Job:
    overrides = readable_overrides(overrides)
    # Settings wait until it is known which model and data a checkpoint brings, since only those may have them.
    early = [given for given in overrides if "ckpt" not in _keys(overrides) or "." not in given.partition("=")[0]]
    config, resumes = configs.compose(early), False
    with plain_errors():
        path = _checkpoint_path(config)
        if path is not None:
            config, resumes = _with_checkpoint(config, path, overrides, configs)
        elif early != overrides:
            config = configs.compose(overrides)
        _check_basics(config)
        choices = {group: config.hydra.runtime.choices.get(group) for group in CHOICES}
        with open_dict(config):
            del config["hydra"]
        _check_tasks_agree(config, choices)
        _apply_limits(config, _keys(overrides))
        unresolved: Any = OmegaConf.to_container(config)
        for key in ("cache_dir", "data_dir", "output_dir"):
            if config[key] is not None:
                config[key] = str(Path(str(config[key])).expanduser().absolute())
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    # Other tasks' budgets are no part of this job: a change to them must not make it a new one.
    for tree in (resolved, unresolved):
        tree["budget"] = {task: budget for task, budget in tree["budget"].items() if task == config.task.name}
    resolved = {"names": choices, **resolved, "ckpt": None if path is None else str(path)}
    return Job(resolved, Recipe.of_run(choices, flatten(unresolved)), overrides, configs.config_dir, resumes)


def _keys(overrides: Sequence[str]) -> set[str]:
    return {override.partition("=")[0].lstrip("+~") for override in overrides}


def _check_basics(config: DictConfig) -> None:
    whole("seed", config.seed, least=0)
    devices = config.trainer.devices
    if not OmegaConf.is_list(devices) and not (isinstance(devices, int) and devices > 0):
        raise InputError(f"trainer.devices must be a count or a list of GPUs, not {devices!r}; trainer=ddp takes all")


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


def _checkpoint_path(config: DictConfig) -> Path | None:
    if config.ckpt is None:
        return None
    if config.ckpt == "pretrained":
        model = config.hydra.runtime.choices.model
        if pretrained_path(model).exists():
            return pretrained_path(model)
        # A solver has no weights, and may stand beside shipped networks in one sweep.
        if "network" not in config.model:
            return None
        raise InputError(f"no weights ship for model={model}; leave out ckpt=pretrained to train it")
    path = Path(str(config.ckpt)).expanduser().absolute()
    if path.is_dir():
        folder = RunFolder(path)
        path = folder.last_checkpoint if config.train and folder.last_checkpoint.exists() else folder.model
    if not path.is_file():
        raise InputError(f"there is no checkpoint at {path}")
    return path


def _with_checkpoint(config: DictConfig, path: Path, overrides: list[str], configs: Configs) -> tuple[DictConfig, bool]:
    """The config with the checkpoint's recipe under the user's overrides, and whether training resumes from it."""
    from alignlab.core.torch_checkpoints import load_checkpoint

    checkpoint = load_checkpoint(path)
    recipe, given = Recipe.from_checkpoint(checkpoint, path), _keys(overrides)
    resumes = config.train and "optimizer_states" in checkpoint
    if "model" in given and config.hydra.runtime.choices.model != recipe.choices["model"]:
        raise InputError(f"{path} holds model={recipe.choices['model']}; leave out model= or give another checkpoint")

    # The model always comes from the checkpoint. So does its experiment, unless the user names one.
    inherited = {"model"} - given
    if config.ckpt != "pretrained" and not given & {"experiment", "data"}:
        inherited |= {group for group in CHOICES if recipe.choices[group] is not None} - given
    if resumes:
        inherited |= {"budget"} - given
    config = configs.compose([*(f"{group}={recipe.known_choice(group, configs)}" for group in inherited), *overrides])

    groups = {"model"}
    same = {group for group in CHOICES if config.hydra.runtime.choices.get(group) == recipe.choices[group]}
    if "data" in inherited or (resumes and {"experiment", "data"} <= same):
        groups |= {"data", "task", "seed", "trainer"} | ({"budget"} & same)
    elif resumes:
        raise InputError(f"{path} is part way through another experiment; to start from weights, give a model.ckpt")
    settings = recipe.settings_of(*groups)
    update_settings(
        config,
        {
            key: settings[key]
            for key in settings
            if not any(f"{key}.".startswith(f"{own}.") for own in given - {*CHOICES})
        },
    )
    return config, resumes
