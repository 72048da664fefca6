"""What a checkpoint remembers of its run, in a form that is safe to take from a stranger.

A recipe names configs and holds plain settings. Classes always come from the yaml files on the user's own config path,
and neither `_target_` nor an interpolation passes, because instantiating or resolving those would run code.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alignlab.core.errors import InputError
from alignlab.runner.configs import Configs
from alignlab.runner.migrations import migrate_settings

CHOICES = ("experiment", "model", "data", "budget")
_SETTING_KEY = re.compile(r"seed|trainer\.max_(epochs|steps)|(model|data|budget|task)(\.[A-Za-z][A-Za-z0-9_]*)+")


@dataclass(frozen=True)
class Recipe:
    """The name chosen in each of the `CHOICES` (an experiment may be None), and settings under dotted keys."""

    choices: dict[str, str | None]
    settings: dict[str, Any]

    @classmethod
    def of_run(cls, choices: dict[str, str | None], unresolved: dict[str, Any]) -> "Recipe":
        return cls(choices, {key: value for key, value in unresolved.items() if _is_plain(key, value)})

    @classmethod
    def from_checkpoint(cls, checkpoint: dict[str, Any], path: Path) -> "Recipe":
        header = checkpoint["alignlab"]
        choices, settings = header.get("choices"), header.get("settings")
        if not isinstance(choices, dict) or not isinstance(settings, dict) or set(choices) != set(CHOICES):
            raise InputError(f"{path} does not say which model it holds")
        for key, value in [*settings.items(), *((f"{group}.name", choices[group]) for group in CHOICES[1:])]:
            if not _is_plain(key, value):
                raise InputError(f"{path} holds the setting {key!r}, which is not a plain value, so it was not loaded")
        if not _is_plain_value(choices["experiment"]):
            raise InputError(f"{path} does not name its experiment in plain text, so it was not loaded")
        return cls(choices, migrate_settings(choices, settings, header["format"]))

    def known_choice(self, group: str, configs: Configs) -> str:
        name = self.choices[group]
        if name not in configs.options(group):
            raise InputError(f"the checkpoint's {group}, {name!r}, is not built in; give its folder as --config-dir")
        return str(name)

    def settings_of(self, *groups: str) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key.split(".")[0] in groups}


def pretrained_path(model: str) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{model}.ckpt"


def _is_plain(key: Any, value: Any) -> bool:
    return isinstance(key, str) and _SETTING_KEY.fullmatch(key) is not None and _is_plain_value(value)


def _is_plain_value(value: Any) -> bool:
    if isinstance(value, list):
        return all(_is_plain_value(item) for item in value)
    return "${" not in value if isinstance(value, str) else value is None or isinstance(value, int | float)
