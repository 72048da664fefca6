"""Models as they are stored: as configs, which Hydra composes, and as checkpoints."""

from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from alignlab.core.checkpoints import FORMAT, HEADER, SOLVER_STATE, read_checkpoint, restore_solver, solver_state
from alignlab.core.errors import InputError, unknown_name
from alignlab.core.files import atomic_path, from_home
from alignlab.core.tensor_archives import NeedsTorchError, read_archive, write_archive
from alignlab.runner.configs import Configs, flatten
from alignlab.runner.instantiation import build, build_model, solver_factory
from alignlab.runner.recipes import CHOICES, Recipe, pretrained_path


def stored_solver(
    method: str | PathLike[str], task: str, config_dir: str | PathLike[str] | None, settings: Mapping[str, Any] | None
) -> Any:
    """What `load_solver` returns."""
    configs = Configs(config_dir)
    models = configs.options("model")
    name = str(method)
    if method == "auto":
        name = next((n for n in models if n.startswith("auto_") and _is_for(task, n, configs)), name)
    if name not in models:
        path = from_home(method)
        if not path.exists() and not path.suffix:
            raise unknown_name("method", str(method), {"auto", *(n for n in models if _is_for(task, n, configs))})
        return _from_checkpoint(path / "model.ckpt" if path.is_dir() else path, task, configs, settings)
    model = _model_for(task, configs.model(name, settings), name)
    known = flatten(configs.model(name)) if settings else {}
    for key in (key.removeprefix("model.") for key in settings or {}):
        if not any(f"{own}.".startswith(f"{key}.") for own in known):
            raise unknown_name("setting", key, (own for own in known if not own.endswith("_") and own != "task"))
    if "network" not in model:
        return build_model(model)
    if not pretrained_path(name).exists():
        raise InputError(
            f"no weights ship for {name}; train it with `alignlab run model={name}` and give the checkpoint"
        )
    return _from_checkpoint(pretrained_path(name), task, configs, settings)


def save_solver(solver: Any, name: str, path: str | PathLike[str], settings: Mapping[str, Any] | None = None) -> None:
    """Write a fitted solver as a run would, given the model and the settings that `load_solver` built it from."""
    # All settings, not only those given, so that a later change of a default does not reach a stored model.
    everything = flatten({"model": Configs().model(name, settings)})
    recipe = Recipe.of_run({**dict.fromkeys(CHOICES), "model": name}, everything)
    checkpoint = {HEADER: {"format": FORMAT, **asdict(recipe)}, "state_dict": {SOLVER_STATE: solver_state(solver)}}
    with atomic_path(from_home(path)) as scratch, scratch.open("wb") as file:
        write_archive(file, checkpoint)


def load_arrays(path: Path) -> dict[str, Any]:
    """A checkpoint whose tensors are to be used as arrays, which seldom needs torch."""
    try:
        return read_checkpoint(path, read_archive)
    except NeedsTorchError:
        from alignlab.core.torch_checkpoints import load_checkpoint

        return load_checkpoint(path)


def _is_for(task: str, name: str, configs: Configs) -> bool:
    return bool(configs.model(name).get("task") == task)


def _model_for(task: str, model: dict[str, Any], name: str) -> dict[str, Any]:
    if model.get("task") != task:
        raise InputError(f"{name} is a model for {model.get('task')}, not for {task}")
    return model


def _from_checkpoint(path: Path, task: str, configs: Configs, settings: Mapping[str, Any] | None) -> Any:
    checkpoint = load_arrays(path)
    recipe = Recipe.from_checkpoint(checkpoint, path)
    name = recipe.known_choice("model", configs)
    model = _model_for(task, configs.model(name, {**recipe.settings_of("model"), **(settings or {})}), name)
    if "network" not in model:
        solver = build_model(model)
        restore_solver(solver, checkpoint["state_dict"].get(SOLVER_STATE, {}))
        return solver
    return _network_from_checkpoint(path, model)


def _network_from_checkpoint(path: Path, model: Mapping[str, Any]) -> Any:
    import torch

    from alignlab.core.torch_checkpoints import load_checkpoint, restore_weights

    # Building a network draws its first weights, which must not disturb the caller's random stream.
    with torch.random.fork_rng(devices=[]):
        network = build(model["network"])
    restore_weights(torch.nn.ModuleDict({"network": network}), load_checkpoint(path)["state_dict"], path)
    return solver_factory(model)(network.eval().to("cuda" if torch.cuda.is_available() else "cpu"))
