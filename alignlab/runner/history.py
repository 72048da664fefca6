"""A training's curves and best weights, and the checkpoint from which it resumes."""

import json
import math
import time
from contextlib import suppress
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from alignlab.core.files import write_text
from alignlab.lightning_modules.method import VALIDATION_ERROR
from alignlab.runner.run_folder import RunFolder

_SECONDS_BETWEEN_CHECKPOINTS = 30
# Reading a value back makes the host wait for the device, so the curves and the bar do it only this often.
STEPS_BETWEEN_READINGS = 50


class TrainingHistory(Callback):
    """Keeps the curves and the best weights, and saves both inside `last.ckpt`, so that one file resumes a run."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.rows: list[dict[str, Any]] = []
        self.best_error = math.inf
        self.best_weights: dict[str, Any] | None = None
        self.stopped_early = False
        self._validated_weights: dict[str, Any] = {}
        self._rows_read = 0
        self._saved_at = -math.inf

    @property
    def curves(self) -> pd.DataFrame:
        self._read_back()
        return pd.DataFrame(self.rows) if self.rows else pd.DataFrame(columns=["step"])

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        # A run that was cut short in its test must not take up the training that a callback had ended.
        if self.stopped_early and self.folder.last_checkpoint.exists():
            trainer.should_stop = True

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.global_step == (self.rows[-1]["step"] if self.rows else 0):
            # Gradients are being accumulated.
            return
        self.rows.append({"step": trainer.global_step, **_logged(trainer, "train/")})
        if len(self.rows) - self._rows_read >= STEPS_BETWEEN_READINGS:
            self._read_back()
        # An epoch's last step is followed by validation and the scheduler, which a resume there would skip.
        due = time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS
        if not trainer.is_last_batch and trainer.strategy.reduce_boolean_decision(due):
            self._save(trainer)
            # The checkpoint holds the curves too. On Windows, a spreadsheet that shows their file locks it.
            with suppress(OSError):
                self._write_curves(trainer)

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        # Now, before a later callback such as `WeightAveraging` swaps the weights that it had validated out again.
        self._validated_weights = {key: value.to("cpu", copy=True) for key, value in module.state_dict().items()}

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit" or not self.rows:
            return
        self.rows[-1].update({key: float(value) for key, value in _logged(trainer, "val/").items()})
        if self.rows[-1].get(VALIDATION_ERROR, math.inf) < self.best_error:
            self.best_error = self.rows[-1][VALIDATION_ERROR]
            self.best_weights = self._validated_weights

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.stopped_early = trainer.should_stop
        self._save(trainer)
        self._write_curves(trainer)

    def _read_back(self) -> None:
        for row in self.rows[self._rows_read :]:
            row.update({key: float(value) for key, value in row.items() if key != "step"})
        self._rows_read = len(self.rows)

    def _save(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.folder.last_checkpoint, weights_only=False)
        self._saved_at = time.monotonic()

    def _write_curves(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            write_text(self.folder.curves_file, self.curves.to_csv(index=False))

    def state_dict(self) -> dict[str, Any]:
        self._read_back()
        # As one string, because the safe loader is slow on thousands of small dicts.
        curves = json.dumps(self.rows)
        return {"curves": curves, "error": self.best_error, "weights": self.best_weights, "stopped": self.stopped_early}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows = json.loads(state["curves"])
        self.best_error, self.best_weights = state["error"], state["weights"]
        self.stopped_early = state.get("stopped", False)


def _logged(trainer: Trainer, prefix: str) -> dict[str, torch.Tensor]:
    return {key: value for key, value in trainer.callback_metrics.items() if key.startswith(prefix)}
