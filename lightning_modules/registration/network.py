"""The base of the learned registration methods."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from alignlab.core.poses import mean_displacement
from alignlab.core.torch_batches import groups_by_shape, split_batch
from alignlab.lightning_modules.learned import LearnedModule
from alignlab.lightning_modules.registration.scoring import RegistrationScoring
from alignlab.networks.estimator import NetworkEstimator

_SAMPLED_ROWS = ("source_rows", "target_rows")


class RegistrationModule(LearnedModule):
    """Subclasses give the loss. `network(source, target)` returns a tuple whose first item is the poses.

    A batch holds `source` (batch, n, 3), `target` (batch, m, 3) and, except for prediction, `pose` (batch, 4, 4).
    Clouds of unequal sizes come as lists, and `loss` then gets those of one size at a time.

    Attributes:
        make_solver: Wraps the network for NumPy's clouds. The `inference` node of a model's yaml replaces it.
    """

    scoring = RegistrationScoring()
    make_solver: Callable[[nn.Module], NetworkEstimator] = NetworkEstimator

    def as_solver(self) -> NetworkEstimator:
        return self.make_solver(self.network)

    def step_loss(self, batch: Any) -> Tensor:
        if not isinstance(batch, dict) or not batch.keys() >= {"source", "target", "pose"}:
            return super().step_loss(batch)
        clouds = batch["source"], batch["target"]
        if all(isinstance(side, Tensor) and self._estimator().takes_whole(side.shape[1]) for side in clouds):
            return super().step_loss(self._in_input_precision(batch))
        # Not compiled, since each new size would be compiled again.
        losses = [len(rows) * self.loss(part) for rows, part in self.stacked(split_batch(batch))]
        return torch.stack(losses).sum() / len(batch["pose"])

    def stacked(self, pairs: list[dict[str, Any]]) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
        """NumPy's pairs as the network takes them in a test, in batches of one size, each with its pairs' positions.

        Other fields are handed on whole, even where the clouds are subsampled.
        """
        estimator = self._estimator()
        taken = [estimator.subsampled(pair["source"], pair["target"]) for pair in pairs]
        for rows in groups_by_shape(taken):
            # Rows that were drawn from the whole clouds would name other points now.
            fields = {key: [pairs[row][key] for row in rows] for key in pairs[0] if key not in _SAMPLED_ROWS}
            fields["source"], fields["target"] = map(list, zip(*(taken[row] for row in rows), strict=True))
            batch = {key: self._on_device(values) for key, values in fields.items()}
            yield rows, self._in_input_precision(batch)

    def _on_device(self, values: list[Any]) -> Any:
        """As one tensor if they are numbers, or arrays of one shape."""
        is_numeric = all(isinstance(v, np.ndarray | np.generic) and v.dtype.kind in "biuf" for v in values)
        if is_numeric and len({value.shape for value in values}) == 1:
            return torch.from_numpy(np.stack(values)).to(self.device)
        return values

    def _estimator(self) -> NetworkEstimator:
        """Not `as_solver`, which a subclass may replace with a solver of any kind."""
        return self.make_solver(self.network)

    def _in_input_precision(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        # A user's own loader gives float64 if it is made from NumPy's arrays.
        if batch["source"].dtype != torch.float64:
            return batch
        dtype = getattr(self.network, "input_dtype", self.dtype)
        return batch | {key: batch[key].to(dtype) for key in ("source", "target", "pose")}

    def validation_errors(self, problems: list[dict[str, Any]]) -> list[float]:
        return [
            mean_displacement(pose, problem["pose"], problem["source"])
            for pose, problem in zip(self._poses(problems), problems, strict=True)
        ]

    def predict_step(self, batch: dict[str, Any], batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        return torch.from_numpy(self._poses(split_batch(batch)))

    def predict(self, batch: dict[str, Tensor]) -> Any:
        """The network's output for a training batch, on the sampled points where the batch has a sample."""
        rows = {key: batch[key] for key in _SAMPLED_ROWS if key in batch}
        return self.network(batch["source"], batch["target"], **rows)

    def _poses(self, problems: list[dict[str, Any]]) -> Any:
        sources, targets = ([problem[side] for problem in problems] for side in ("source", "target"))
        return self.as_solver().estimate_batch(sources, targets)
