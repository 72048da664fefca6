"""The base of the learned registration methods."""

from typing import Any

import torch
from torch import Tensor

from alignlab.core.poses import mean_displacement
from alignlab.core.torch_batches import split_batch
from alignlab.lightning_modules.learned import LearnedModule
from alignlab.lightning_modules.registration.scoring import RegistrationScoring
from alignlab.networks.estimator import NetworkEstimator


class RegistrationModule(LearnedModule):
    """Subclasses give the loss. `network(source, target)` returns a tuple whose first item is the poses.

    A batch holds `source` (batch, n, 3), `target` (batch, m, 3) and, except for prediction, `pose` (batch, 4, 4).
    """

    scoring = RegistrationScoring()

    def as_solver(self) -> NetworkEstimator:
        return NetworkEstimator(self.network)

    def training_step(self, batch: Any, batch_idx: int = 0) -> Tensor:
        # A user's own loader gives float64 if it is made from NumPy's arrays.
        source = batch.get("source") if isinstance(batch, dict) else None
        if isinstance(source, Tensor) and source.dtype == torch.float64:
            dtype = getattr(self.network, "input_dtype", self.dtype)
            batch = batch | {key: batch[key].to(dtype) for key in ("source", "target", "pose") if key in batch}
        return super().training_step(batch, batch_idx)

    def validation_errors(self, problems: list[dict[str, Any]]) -> list[float]:
        return [
            mean_displacement(pose, problem["pose"], problem["source"])
            for pose, problem in zip(self._poses(problems), problems, strict=True)
        ]

    def predict_step(self, batch: dict[str, Any], batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        return torch.from_numpy(self._poses(split_batch(batch)))

    def predict(self, batch: dict[str, Tensor]) -> Any:
        """The network's output for a training batch, on the sampled points where the batch has a sample."""
        rows = {key: batch[key] for key in ("source_rows", "target_rows") if key in batch}
        return self.network(batch["source"], batch["target"], **rows)

    def _poses(self, problems: list[dict[str, Any]]) -> Any:
        sources, targets = ([problem[side] for problem in problems] for side in ("source", "target"))
        return self.as_solver().estimate_batch(sources, targets)
