"""Building the objects that configs name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from alignlab.core.errors import InputError, missing_extra


def build(config: Mapping[str, Any]) -> Any:
    """The object that a config's `_target_` names, given plain Python values."""
    try:
        return instantiate(config, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__
        if isinstance(cause, ValueError | OSError):
            raise cause from None
        if isinstance(cause, ImportError) and "tensorboard" in str(cause):
            raise missing_extra("tensorboard", "logger=tensorboard") from error
        if isinstance(cause, ImportError):
            raise InputError(f"cannot import a class that the config names: {cause.__cause__ or cause}") from error
        if isinstance(cause, TypeError):
            raise InputError(
                f"bad settings for {config.get('_target_', 'a class that the config names')}: {cause}"
            ) from error
        raise


def build_model(config: Mapping[str, Any]) -> Any:
    """The method in a model's config, whose `task` and `inference` node are not among its arguments."""
    others = ("task", "inference") if isinstance(config.get("inference"), Mapping) else ("task",)
    method = build({key: value for key, value in config.items() if key not in others})
    if "inference" in others and hasattr(method, "make_solver"):
        method.make_solver = solver_factory(config)
        # Bad settings should not wait for the end of training.
        method.as_solver()
    return method


def solver_factory(config: Mapping[str, Any]) -> Callable[[Any], Any]:
    """What makes a solver of the model's network: its `inference` node, which says what the network takes."""
    node = {"_target_": "alignlab.networks.estimator.NetworkEstimator", **(config.get("inference") or {})}
    make = build({**node, "_partial_": True})
    try:
        inspect.signature(make)
    except ValueError as error:
        raise InputError(f"bad settings in model.inference: {error.__cause__}") from error
    return make
