"""The user's overrides: reading them, and refusing those that are mistyped or that nothing would read."""

import copy
import re
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType, Quote, QuotedString
from hydra.errors import OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from alignlab.core.errors import InputError
from alignlab.runner.configs import GROUPS, LIST_GROUPS, Configs, flatten, plain_errors, update_settings

# Each of a model's own settings, and the setting that takes its place.
_REPLACED_BY = {
    "model.learning_rate": "optimizer.lr",
    "model.weight_decay": "optimizer.weight_decay",
    "model.schedule": "scheduler",
    "budget.registration.schedule": "scheduler",
    "model.max_gradient_norm": "trainer.gradient_clip_val",
}
_TEXT_SETTINGS = ("ckpt", "output_dir", "data_dir", "cache_dir")
_NO_TRAINING = "no network is trained here"
_ABSENT = object()


def readable_overrides(overrides: Sequence[str]) -> list[str]:
    """The overrides, with quotes around values that Hydra's grammar cannot read, such as most non-English paths."""
    if isinstance(overrides, str):
        raise InputError(f"overrides are a list of KEY=VALUE strings, not one string: try {overrides.split()}")
    parser = OverridesParser.create()
    readable: list[str] = []
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals and not key.startswith("~"):
            raise InputError(f"'{override}' is not of the form KEY=VALUE")
        if key in ("hydra.run.dir", "hydra.sweep.dir"):
            key = "output_dir"
        if key in (*LIST_GROUPS, "scheduler", "search") and value == "null":
            key, equals, value = f"~{key}", "", ""
        # Other projects leave these groups out of their defaults, so users are used to adding them with a plus.
        if key.lstrip("+") in GROUPS and not value.startswith("{"):
            if key[1:] in LIST_GROUPS and key[1:] in map(key_of, readable):
                raise InputError(f"{key}= would replace the choice before it; for several, write {key[1:]}=[a,b]")
            key = key.lstrip("+")
        # A solver's settings have their defaults in its code, which also refuses unknown names.
        if key.startswith("model.settings."):
            key = f"++{key}"
        # Hydra reads two backslashes as one, which would turn \\server\share into a folder of the local drive.
        if value.startswith("\\\\"):
            value = ",".join(map(quoted, re.split(r",(?=\\\\)", value)))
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


def overrides_in(hydra: Any, *kinds: str) -> list[str]:
    """The `task` or `hydra` overrides in Hydra's own node, as typed: iterating would resolve a `${...}` in them."""
    written: Any = OmegaConf.to_container(hydra.overrides)
    return [override for kind in kinds for override in written[kind]]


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
    changes = [
        given
        for given in parsed
        if given not in choices and given.type == OverrideType.CHANGE and not given.is_hydra_override()
    ]
    try:
        config = configs.compose(overrides)
    except InputError:
        _check_against_defaults(changes, choices, configs)
        raise
    if texts := list(filter(_is_text, changes)):
        _check_against_defaults(texts, choices, configs)
    return config


def _is_text(override: Override) -> bool:
    key, value = override.key_or_group, override.value()
    is_allowed = key in _TEXT_SETTINGS or (key, value) == ("trainer.devices", "auto")
    return isinstance(value, str) and "${" not in value and not is_allowed


def _check_against_defaults(changes: Sequence[Override], choices: Sequence[Override], configs: Configs) -> None:
    tree: Any = OmegaConf.to_container(configs.compose([str(choice.input_line) for choice in choices]))
    defaults = flatten(tree)
    for override in changes:
        key = override.key_or_group
        if not any(is_within(known, key) or is_within(key, known) for known in defaults):
            group = key.partition(".")[0]
            if group in GROUPS and group not in tree:
                raise InputError(f"{key} needs a choice of {group}= first: {', '.join(configs.options(group))}")
            names = {*GROUPS, *(known for known in defaults if not known.startswith("hydra."))}
            nearest = get_close_matches(key, names, n=1, cutoff=0)[0]
            raise InputError(f"unknown setting '{key}'; did you mean '{nearest}'? To add a new one, write +{key}=")
        if _is_text(override) and isinstance(defaults.get(key), int | float):
            kind = "true or false" if isinstance(defaults[key], bool) else "a number"
            raise InputError(f"{key} must be {kind}, not {override.value()!r}")


def unread_overrides(
    overrides: Sequence[str], config: DictConfig, read_nodes: Collection[str], idle_nodes: Collection[str]
) -> dict[str, str]:
    """Why each override that has no effect has none, by its key.

    Args:
        read_nodes: The parts of the config that the job uses.
        idle_nodes: Those that it would use if it trained a network.
    """
    unread = {}
    for key in (key_of(override) for override in overrides if not override.startswith("~")):
        if key == "budget" or key.startswith("hydra") or _switches_off(key, config):
            continue
        replacement = _REPLACED_BY.get(key)
        if replacement and OmegaConf.select(config, replacement) is not None:
            if not _is_read(key, config, [replacement]):
                unread[key] = f"{replacement}= replaces it"
        elif any(is_within(key, node) for node in idle_nodes):
            unread[key] = _NO_TRAINING
        elif not _is_read(key, config, read_nodes):
            if any(is_within(node, key) for node in idle_nodes):
                unread[key] = _NO_TRAINING
            elif key in LIST_GROUPS:
                unread[key] = "it names no class as its _target_"
            else:
                unread[key] = "no setting that is used here refers to it"
    return unread


def _switches_off(key: str, config: DictConfig) -> bool:
    """Whether it leaves callbacks or loggers out, as an empty yaml or `callbacks.early_stopping=null` does."""
    if key.partition(".")[0] not in LIST_GROUPS:
        return False
    node = OmegaConf.select(config, key)
    return node is None or (OmegaConf.is_dict(node) and all(entry is None for entry in node.values()))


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
