"""A job: one fully resolved experiment, as plain values that another process can take."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from alignlab.runner.overrides import key_of
from alignlab.runner.recipes import TRAINING_CHOICES, Recipe

# What `${hydra:runtime.output_dir}` gives until the folder is known. In a sweep, its name depends on the config.
RUN_FOLDER = "<run folder>"


@dataclass(frozen=True)
class Job:
    """One run to be made.

    Attributes:
        config: Resolved. Its `names` are the chosen configs, and its `ckpt` is None or an absolute path.
        unresolved: The same with its interpolations.
        recipe: What the run's checkpoints will remember.
        learns: Whether the model is a network, rather than a solver.
        unread: Why each override that has no effect on this job has none, by its key.
        resumes: Whether training goes on from the state in `ckpt`, rather than starting from its weights.
        sweep: The name of the sweep that the job belongs to.
    """

    config: dict[str, Any]
    unresolved: dict[str, Any]
    recipe: Recipe
    overrides: list[str]
    config_dir: str | None
    learns: bool
    unread: dict[str, str] = field(default_factory=dict)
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
    def devices(self) -> int:
        """On each node."""
        devices = self.config["trainer"]["devices"]
        return len(devices) if isinstance(devices, list) else int(devices)

    @property
    def processes(self) -> int:
        return int(self.config["trainer"]["num_nodes"]) * self.devices

    @property
    def setting(self) -> str:
        """A label that runs share when they differ only in their seed, or in where and how they were run."""
        groups = ("model.", "data.", "task", "test_seed", "budget", *TRAINING_CHOICES)
        changes = [
            given
            for given in self.overrides
            if (key := key_of(given)).startswith(groups) or (key.startswith("trainer.") and key in self.recipe.settings)
            if not key.endswith("_dir") and key not in self.unread
        ]
        return " ".join([self.name, *changes])

    def resumed_from(self, checkpoint: Path) -> "Job":
        return replace(self, config={**self.config, "ckpt": str(checkpoint)}, resumes=True)

    def in_folder(self, folder: Path) -> "Job":
        def placed(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: placed(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(placed, value))
            return value.replace(RUN_FOLDER, str(folder)) if isinstance(value, str) else value

        return replace(self, config=placed(self.config))

    def as_yaml(self) -> str:
        return OmegaConf.to_yaml(self.config)


def entries(node: Mapping[str, Any] | None) -> dict[str, Any]:
    """The configs of the objects in `callbacks` or `logger`, by their keys. A node that names a class is one itself."""
    if node and "_target_" in node:
        return {"": node}
    return {key: entry for key, entry in (node or {}).items() if isinstance(entry, Mapping) and "_target_" in entry}
