"""Composing configs with Hydra, without touching the Hydra state of a program that calls us."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import OverrideType, Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, InstantiationException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from platformdirs import user_cache_dir

from alignlab.core.errors import InputError, unknown_name

GROUPS = ("experiment", "model", "data", "budget", "trainer", "logger")


class Configs:
    """The built-in configs, and those of a user's folder, whose code becomes importable too."""

    def __init__(self, config_dir: str | PathLike[str] | None = None) -> None:
        register_resolvers()
        # Discovery registers the config sources and the launchers' schemas.
        Plugins.instance()
        self.config_dir = None if config_dir is None else str(Path(config_dir).expanduser().resolve())
        search_path = ConfigSearchPathImpl()
        search_path.append("hydra", "pkg://hydra.conf")
        search_path.append("main", "pkg://alignlab.conf")
        if self.config_dir is not None:
            _make_importable(Path(self.config_dir))
            search_path.append("command-line", f"file://{self.config_dir}")
        search_path.append("schema", "structured://")
        self.loader = ConfigLoaderImpl(search_path)

    def options(self, group: str) -> list[str]:
        return self.loader.get_group_options(group)

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """The whole config, with Hydra's own node."""
        with plain_errors():
            if mode == RunMode.RUN:
                self._check_settings(overrides)
            return self.loader.load_configuration("config", list(overrides), mode, from_shell=False)

    def _check_settings(self, overrides: Sequence[str]) -> None:
        """Refuse unknown keys, and text where a number or a switch belongs: `attention=no` would count as true."""
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        for override in parsed:
            if override.is_sweep_override():
                raise InputError(f"{override.input_line} is a sweep: add -m, or quote the value")
        choices = [override for override in parsed if self.options(override.key_or_group)]
        config = self.loader.load_configuration("config", [str(choice.input_line) for choice in choices], RunMode.RUN)
        tree: Any = OmegaConf.to_container(config)
        defaults = flatten(tree)
        for override in parsed:
            key, value = override.key_or_group, override.value()
            if override in choices or override.type != OverrideType.CHANGE or key.startswith("hydra."):
                continue
            if not any(f"{known}.".startswith(f"{key}.") or key.startswith(f"{known}.") for known in defaults):
                names = {*GROUPS, *(known for known in defaults if not known.startswith("hydra."))}
                nearest = get_close_matches(key, names, n=1, cutoff=0)[0]
                raise InputError(f"unknown setting '{key}'; did you mean '{nearest}'? To add a new one, write +{key}=")
            if isinstance(value, str) and "${" not in value and isinstance(defaults.get(key), int | float):
                kind = "true or false" if isinstance(defaults[key], bool) else "a number"
                raise InputError(f"{key} must be {kind}, not {value!r}")

    def model(self, name: str, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """One model's config, with `model.*` settings laid over it. Only a network's training is left unresolved."""
        config = self.loader.load_configuration(f"model/{name}", [], RunMode.RUN)
        update_settings(config, settings or {})
        model: Any = OmegaConf.to_container(config.model)
        return dict(model)

    def task(self, name: str) -> dict[str, Any]:
        """One task's config, unresolved."""
        task: Any = OmegaConf.to_container(self.loader.load_configuration(f"task/{name}", [], RunMode.RUN).task)
        return dict(task)


def register_resolvers() -> None:
    setup_globals()
    OmegaConf.register_new_resolver("user_cache", lambda: user_cache_dir("alignlab"), replace=True)
    OmegaConf.register_new_resolver("gpus_or", _gpus_or, replace=True)


def _gpus_or(fallback: int) -> int:
    import torch

    return torch.cuda.device_count() or fallback


def _make_importable(config_dir: Path) -> None:
    if not config_dir.is_dir():
        raise InputError(f"the config folder {config_dir} does not exist")
    # Code lies among the configs, or beside a folder that is named for them.
    folders = [config_dir, *([config_dir.parent] if config_dir.name.startswith("conf") else []), Path.cwd()]
    sys.path.extend(str(folder) for folder in folders if str(folder) not in sys.path)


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
            raise InputError(f"give the folder as output_dir=, not as {key}=")
        try:
            parser.parse_overrides([override])
        except OverrideParseException:
            override = f"{key}={quoted(value)}"
        readable.append(override)
    return readable


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The leaves of nested dicts, under dotted keys."""
    leaves = {}
    for key, value in tree.items():
        leaves.update(flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value})
    return leaves


def update_settings(config: DictConfig, settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        OmegaConf.update(config, key, value, merge=False, force_add=True)


def build(config: Mapping[str, Any]) -> Any:
    """The object that a config's `_target_` names, given plain Python values."""
    try:
        return instantiate(config, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__
        if isinstance(cause, ValueError | OSError):
            raise cause from None
        if isinstance(cause, ImportError):
            raise InputError(f"cannot import a class that the config names: {cause.__cause__ or cause}") from error
        if isinstance(cause, TypeError):
            raise InputError(f"bad settings for {config['_target_']}: {cause}") from error
        raise


def build_model(config: Mapping[str, Any]) -> Any:
    """The method in a model's config, whose `task` is a label and not one of its arguments."""
    return build({key: value for key, value in config.items() if key != "task"})


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn Hydra's and OmegaConf's pages of text into one line, with the nearest valid name where one is mistyped."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        raise unknown_name(group or "config", name, error.options or ()) from error
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error).splitlines()[0]) from error
