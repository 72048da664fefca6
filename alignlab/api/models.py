"""A method by name or from a checkpoint, ready to use without Lightning."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml

from alignlab import conf


def load_solver(
    method: str | PathLike[str],
    task: str,
    config_dir: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Any:
    """The solver behind a model's name (`auto` is the task's default), a checkpoint, or a run's folder.

    Args:
        settings: Laid over the model's own, under keys such as `model.words`.
    """
    if method == "auto" and config_dir is None and not settings and task in _default_models():
        model = deepcopy(_default_models()[task])
        return resolve_name(model.pop("_target_"))(**model)
    from alignlab.api.stored_models import stored_solver

    return stored_solver(method, task, config_dir, settings)


@cache
def _default_models() -> dict[str, dict[str, Any]]:
    """By task. Hydra takes longer to start than a small job does, and these files hold only plain values."""
    files = Path(conf.__file__).parent.glob("model/auto_*.yaml")
    return {model.pop("task"): model for model in (yaml.safe_load(file.read_bytes()) for file in files)}
