"""What a checkpoint remembers of its run, in a form that is safe to take from a stranger.

A recipe names configs and holds plain settings. Classes always come from the yaml files on the user's own config path,
and neither `_target_` nor an interpolation passes, because instantiating or resolving those would run code.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alignlab.core.errors import InputError
from alignlab.runner.configs import Configs
from alignlab.runner.migrations import migrate_settings
from alignlab.runner.overrides import key_of

CHOICES = ("experiment", "model", "data", "budget")
# A recipe has these only if its run trained a network. Several callbacks are joined by commas.
TRAINING_CHOICES = ("optimizer", "scheduler", "callbacks")
# The trainer's settings that change the result, as opposed to where it is computed.
_TRAINER_SETTINGS = (
    "(max|min)_(epochs|steps)|accumulate_grad_batches|gradient_clip_(val|algorithm)|check_val_every_n_epoch"
    "|val_check_interval|limit_(train|val)_batches|overfit_batches"
)
_SETTING_KEY = re.compile(
    rf"(test_)?seed|trainer\.({_TRAINER_SETTINGS})|(model|data|budget|task|{'|'.join(TRAINING_CHOICES)})(\.[A-Za-z][A-Za-z0-9_]*)+"
)
# A callback's other texts may say where it writes, which a stranger's checkpoint must not decide.
_CALLBACK_TEXTS = (".monitor", ".mode")


@dataclass(frozen=True)
class Recipe:
    """How a run was configured.

    Attributes:
        choices: The name chosen in each of the `CHOICES`. An experiment may be None.
        settings: Under dotted keys.
        class_overrides: The keys of the overrides that named a class, which only the user can give again.
    """

    choices: dict[str, str | None]
    settings: dict[str, Any]
    class_overrides: list[str] = field(default_factory=list)

    @classmethod
    def of_run(
        cls, choices: dict[str, str | None], unresolved: dict[str, Any], overrides: Sequence[str] = ()
    ) -> "Recipe":
        settings = {key: value for key, value in unresolved.items() if _is_plain(key, value)}
        keys = {key_of(override) for override in overrides if "_target_" in override}
        return cls(choices, settings, sorted(key for key in keys if key.partition(".")[0] in (*choices, "task")))

    @classmethod
    def from_checkpoint(cls, checkpoint: dict[str, Any], path: Path) -> "Recipe":
        header = checkpoint["alignlab"]
        choices, settings = header.get("choices"), header.get("settings")
        known = isinstance(choices, dict) and set(choices) - set(TRAINING_CHOICES) == set(CHOICES)
        if not known or not isinstance(settings, dict):
            raise InputError(f"{path} does not say which model it holds")
        for key, value in [*settings.items(), *((f"{group}.name", choices[group]) for group in CHOICES[1:])]:
            if not _is_plain(key, value):
                raise InputError(f"{path} holds the setting {key!r}, which is not a plain value, so it was not loaded")
        for group in ("experiment", *TRAINING_CHOICES):
            if not _is_plain_value(choices.get(group)):
                raise InputError(f"{path} does not name its {group} in plain text, so it was not loaded")
        class_overrides = list(map(str, header.get("class_overrides", ())))
        return cls(choices, migrate_settings(choices, settings, header["format"]), class_overrides)

    def known_choice(self, group: str, configs: Configs) -> str:
        """The choice as an override's value, once it is known to be on the user's own config path."""
        names = str(self.choices[group]).split(",")
        for name in names:
            if name not in configs.options(group):
                raise InputError(
                    f"the checkpoint's {group}, {name!r}, is not built in; give its folder as --config-dir"
                )
        return names[0] if len(names) == 1 else f"[{','.join(names)}]"

    def settings_of(self, *groups: str) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key.split(".")[0] in groups}


def pretrained_path(model: str) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{model}.ckpt"


def _is_plain(key: Any, value: Any) -> bool:
    if not isinstance(key, str) or _SETTING_KEY.fullmatch(key) is None:
        return False
    if key.startswith("callbacks.") and isinstance(value, str | list) and not key.endswith(_CALLBACK_TEXTS):
        return False
    return _is_plain_value(value)


def _is_plain_value(value: Any) -> bool:
    if isinstance(value, list):
        return all(_is_plain_value(item) for item in value)
    return "${" not in value if isinstance(value, str) else value is None or isinstance(value, int | float)
