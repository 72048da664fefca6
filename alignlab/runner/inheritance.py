"""What a job takes over from the checkpoint that it starts from."""

from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig, OmegaConf, open_dict

from alignlab.core.errors import InputError
from alignlab.runner.configs import GROUPS, Configs, update_settings
from alignlab.runner.overrides import checked_config, is_within, key_of, overrides_in
from alignlab.runner.recipes import CHOICES, TRAINING_CHOICES, Recipe, pretrained_path
from alignlab.runner.run_folder import RunFolder

# Resuming restores these from the optimiser's and the scheduler's state, whatever the config says.
_RESTORED = ("optimizer", "scheduler", "model.learning_rate", "model.weight_decay", "model.schedule")


def checkpoint_path(config: DictConfig) -> Path | None:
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


def with_checkpoint(
    config: DictConfig, path: Path, overrides: Sequence[str], configs: Configs, may_resume: bool
) -> tuple[DictConfig, bool]:
    """The config with the checkpoint's recipe under the user's overrides, and whether training resumes from it."""
    from alignlab.core.torch_checkpoints import load_checkpoint

    checkpoint = load_checkpoint(path)
    recipe, given = Recipe.from_checkpoint(checkpoint, path), set(map(key_of, overrides))
    resumes = may_resume and config.train and bool(checkpoint.get("optimizer_states"))
    if "model" in given and config.hydra.runtime.choices.model != recipe.choices["model"]:
        raise InputError(f"{path} holds model={recipe.choices['model']}; leave out model= or give another checkpoint")

    # The model always comes from the checkpoint. So does its experiment, unless the user names one.
    inherited = {"model"}
    own_experiment = config.ckpt != "pretrained" and not given & {"experiment", "data"}
    if own_experiment:
        inherited |= set(CHOICES)
    if resumes or (own_experiment and config.train):
        inherited |= {"budget", *TRAINING_CHOICES}
    inherited = {group for group in inherited - given if recipe.choices.get(group) is not None}
    chosen = [f"{group}={recipe.known_choice(group, configs)}" for group in sorted(inherited)]
    config = checked_config([*chosen, *overrides], configs)

    choices = choices_of(config, configs)
    same = {group for group in choices if choices[group] == recipe.choices.get(group)}
    groups = {"model"}
    if "data" in inherited or (resumes and {"experiment", "data"} <= same):
        groups |= {"data", "task", "seed", "test_seed", "trainer"} | ({"budget", *TRAINING_CHOICES} & same)
    elif resumes:
        raise InputError(f"{path} is part way through another experiment; to start from weights, give a model.ckpt")
    for key in (key for key in recipe.class_overrides if key not in given):
        if resumes:
            raise InputError(f"{path} was trained with a class given as {key}=, and holds no classes; give that again")
        # Its settings would not suit the class that the yaml names.
        groups -= {key.partition(".")[0]} & set(TRAINING_CHOICES)
    settings = recipe.settings_of(*groups)
    own_settings = given - set(GROUPS)
    update_settings(
        config, {key: value for key, value in settings.items() if not any(is_within(key, own) for own in own_settings)}
    )
    if "budget" in groups:
        # The stored budget has been through the dataset's limits, or was set above them on purpose.
        with open_dict(config):
            config.data.pop("limits", None)
    if resumes:
        _check_optimiser_unchanged(config, recipe, choices, given, path)
    return config, resumes


def choices_of(config: DictConfig, configs: Configs) -> dict[str, str | None]:
    choices = {group: config.hydra.runtime.choices.get(group) for group in (*CHOICES, *TRAINING_CHOICES)}
    if config.get("callbacks"):
        overrides = overrides_in(config.hydra, "hydra", "task")
        choices["callbacks"] = ",".join(configs.chosen("callbacks", overrides)) or None
    return choices


def _check_optimiser_unchanged(
    config: DictConfig, recipe: Recipe, choices: dict[str, str | None], given: set[str], path: Path
) -> None:
    stored = {"optimizer": "adam", **recipe.choices, **recipe.settings}
    for key in sorted(
        key for key in given - set(recipe.class_overrides) if any(is_within(key, node) for node in _RESTORED)
    ):
        if (choices[key] if key in choices else OmegaConf.select(config, key)) != stored.get(key):
            raise InputError(
                f"{path} resumes with its own optimiser and schedule, so nothing would read {key}=; "
                "to train on with others, give a model.ckpt"
            )
