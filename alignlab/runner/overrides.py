"""The user's overrides: reading them, and refusing those that are mistyped or that nothing would read."""

import copy
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import OverrideType, Quote, QuotedString
from hydra.errors import OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from alignlab.core.errors import InputError
from alignlab.runner.configs import GROUPS, Configs, flatten, plain_errors, update_settings

# Each of a model's own settings, and the override that would leave it unread.
_REPLACED_BY = {
    "model.learning_rate": "optimizer.lr",
    "model.weight_decay": "optimizer.weight_decay",
    "model.schedule": "scheduler",
    "budget.registration.schedule": "scheduler",
    "model.max_gradient_norm": "trainer.gradient_clip_val",
}
_ABSENT = object()


def readable_overrides(overrides: Sequence[str]) -> list[str]:
    """The overrides, with quotes around values that Hydra's grammar cannot read, such as most non-English paths."""
    if isinstance(overrides, str):
        raise InputError(f"overrides are a list of KEY=VALUE strings, not one string: try {overrides.split()}")
    parser = OverridesParser.create()
    readable = []
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals and not key.startswith("~"):
            raise InputError(f"'{override}' is not of the form KEY=VALUE")
        if key in ("hydra.run.dir", "hydra.sweep.dir"):
            key = "output_dir"
        # Other projects leave these groups out of their defaults, so users are used to adding them with a plus.
        if key.lstrip("+") in GROUPS and not value.startswith("{"):
            key = key.lstrip("+")
        try:
            parser.parse_overrides([override := key + equals + value])
        except OverrideParseException:
            override = f"{key}={quoted(value)}"
        readable.append(override)
    return readable


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def is_within(key: str, node: str) -> bool:
    """Whether a dotted key is the node, or lies under it."""
    return f"{key}.".startswith(f"{node}.")


def sweeps_over(overrides: Sequence[str]) -> list[str]:
    with plain_errors():
        parsed = OverridesParser.create().parse_overrides(list(overrides))
    return [str(override.input_line) for override in parsed if override.is_sweep_override()]


def checked_config(overrides: Sequence[str], configs: Configs) -> DictConfig:
    """Compose, refusing unknown keys, and text where a number or a switch belongs: `attention=no` would be true."""
    for sweep in sweeps_over(overrides):
        raise InputError(f"{sweep} is a sweep: add -m, or quote the value")
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    choices = [
        given for given in parsed if given.key_or_group == "hydra.searchpath" or configs.options(given.key_or_group)
    ]
    config = configs.compose([str(choice.input_line) for choice in choices])
    tree: Any = OmegaConf.to_container(config)
    defaults = flatten(tree)
    for override in parsed:
        key, value = override.key_or_group, override.value()
        if override in choices or override.type != OverrideType.CHANGE or key.startswith("hydra."):
            continue
        if not any(is_within(known, key) or is_within(key, known) for known in defaults):
            group = key.partition(".")[0]
            if group in GROUPS and group not in tree:
                raise InputError(f"{key} needs a choice of {group}= first: {', '.join(configs.options(group))}")
            names = {*GROUPS, *(known for known in defaults if not known.startswith("hydra."))}
            nearest = get_close_matches(key, names, n=1, cutoff=0)[0]
            raise InputError(f"unknown setting '{key}'; did you mean '{nearest}'? To add a new one, write +{key}=")
        is_text = isinstance(value, str) and "${" not in value and (key, value) != ("trainer.devices", "auto")
        if is_text and isinstance(defaults.get(key), int | float):
            kind = "true or false" if isinstance(defaults[key], bool) else "a number"
            raise InputError(f"{key} must be {kind}, not {value!r}")
    return config if len(choices) == len(parsed) else configs.compose(overrides)


def unread_overrides(overrides: Sequence[str], config: DictConfig, read_nodes: Collection[str]) -> dict[str, str]:
    """Why each override that has no effect has none, by its key, given the nodes of the config that the job uses."""
    keys = [key_of(override) for override in overrides if not override.startswith("~")]
    unread = {}
    for key in keys:
        if _REPLACED_BY.get(key) in keys:
            unread[key] = f"{_REPLACED_BY[key]}= replaces it"
        elif key != "budget" and not key.startswith("hydra") and not _is_read(key, config, read_nodes):
            training = key.partition(".")[0] in ("optimizer", "scheduler", "callbacks", "compile")
            unread[key] = "no network is trained here" if training else "no setting that is used here refers to it"
    return unread


def refuse_unread(unread: dict[str, str]) -> None:
    for key, reason in unread.items():
        raise InputError(f"nothing reads {key}=: {reason}")


def _is_read(key: str, config: DictConfig, read_nodes: Collection[str]) -> bool:
    if any(is_within(key, node) or is_within(node, key) for node in read_nodes):
        return True
    if "/" in key or "@" in key:
        return True
    value = OmegaConf.select(config, key, default=_ABSENT)
    if value is _ABSENT:
        # A choice from a group whose settings lie elsewhere in the config.
        return True
    # It may be read through an interpolation, in which case another value changes the nodes that are used.
    leaves = flatten({key: OmegaConf.to_container(value)}) if OmegaConf.is_config(value) else [key]
    changed = copy.deepcopy(config)
    update_settings(changed, dict.fromkeys(leaves, "another value"))
    try:
        return _resolved(changed, read_nodes) != _resolved(config, read_nodes)
    except OmegaConfBaseException:
        return True


def _resolved(config: DictConfig, keys: Iterable[str]) -> list[Any]:
    nodes = (OmegaConf.select(config, key) for key in keys)
    return [OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node for node in nodes]
