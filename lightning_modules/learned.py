"""What all methods that learn by gradient share: the optimiser, its schedule, clipping, and compiling the step."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from alignlab.core.errors import InputError, unknown_name
from alignlab.lightning_modules.compiled_loss import CompiledLoss
from alignlab.lightning_modules.method import VALIDATION_ERROR, MethodModule
from alignlab.lightning_modules.schedules import SCHEDULES, Schedule
from alignlab.lightning_modules.step_guard import StepGuard

# Reckoned from a minute or so of compiling, against about 20 ms saved a step on an H100.
_FEWEST_STEPS_WORTH_COMPILING = 4000
# Those with a fused step on both the CPU and a GPU.
_FUSED = (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD)


class LearnedModule(MethodModule):
    """Trains `network`. The arguments are the model's own defaults, which the attributes below can replace.

    Args:
        schedule: `plateau`, `cosine` or `step`.
        max_gradient_norm: Longer gradients are scaled down to this, unless the trainer has a `gradient_clip_val`.

    Attributes:
        make_optimizer: Takes the parameters, and `lr` and `weight_decay` unless it is a partial that has its own.
        compiles: Whether the loss goes through `torch.compile`. None does so for a long run of a `capturable` network
            on one GPU.
    """

    def __init__(
        self,
        network: nn.Module,
        learning_rate: float = 1e-3,
        schedule: str = "plateau",
        max_gradient_norm: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__()
        if schedule not in SCHEDULES:
            raise unknown_name("schedule", str(schedule), SCHEDULES)
        self.network = network
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_gradient_norm = max_gradient_norm
        self.make_optimizer: Callable[..., Optimizer] = torch.optim.Adam
        self.schedule: Schedule = SCHEDULES[schedule]
        self.compiles: bool | None = None
        self._compiled_loss: CompiledLoss | None = None
        self._guard: StepGuard | None = None
        self._logged_epoch_and_rate: tuple[int, float] | None = None

    @abstractmethod
    def loss(self, batch: Any) -> Tensor: ...

    def forward(self, *inputs: Any, **named_inputs: Any) -> Any:
        return self.network(*inputs, **named_inputs)

    def configure_optimizers(self) -> Any:
        if self.trainer.precision in ("16-true", "bf16-true"):
            raise InputError(f"precision={self.trainer.precision} would round the coordinates; use its -mixed form")
        accepted = inspect.signature(self.make_optimizer).parameters
        given = getattr(self.make_optimizer, "keywords", {})
        # Lightning leaves a fused optimiser's gradients scaled under 16-mixed, where clipping them would be wrong.
        scaled = getattr(self.trainer.precision_plugin, "scaler", None) is not None
        fuses = getattr(self.make_optimizer, "func", self.make_optimizer) in _FUSED and not given.get("foreach")
        defaults = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        defaults |= {"fused": True} if fuses and not scaled else {}
        settings = {key: value for key, value in defaults.items() if key in accepted and key not in given}
        optimizer = self.make_optimizer(self.parameters(), **settings)
        return {"optimizer": optimizer, "lr_scheduler": self.schedule.for_lightning(optimizer, self.trainer)}

    def on_train_start(self) -> None:
        self._guard = StepGuard(self)
        self._logged_epoch_and_rate = None
        compiles = self._worth_compiling() if self.compiles is None else self.compiles
        self._compiled_loss = CompiledLoss(self, self.loss, required=bool(self.compiles)) if compiles else None

    def on_train_end(self) -> None:
        # Neither can be copied or pickled with the module.
        self._compiled_loss = self._guard = None

    def _worth_compiling(self) -> bool:
        possible = self.device.type == "cuda" and self.trainer.world_size == 1 and find_spec("triton") is not None
        if not possible or not getattr(self.network, "capturable", False):
            return False
        return self.trainer.estimated_stepping_batches - self.global_step >= _FEWEST_STEPS_WORTH_COMPILING

    def training_step(self, batch: Any, batch_idx: int = 0) -> Tensor:
        loss = self.step_loss(batch)
        rate = float(self.trainer.optimizers[0].param_groups[0]["lr"])
        # A progress bar would read the loss back, and a plain number would be copied to the device: both wait for it.
        self.log("train/loss", loss.detach().float(), sync_dist=True, batch_size=1)
        # Lightning repeats a logged value until the epoch ends, and logging one takes a tenth of a step on a GPU.
        if self._logged_epoch_and_rate != (self.current_epoch, rate):
            self.log("train/learning_rate", torch.tensor(rate), batch_size=1)
            self._logged_epoch_and_rate = (self.current_epoch, rate)
        return loss

    def step_loss(self, batch: Any) -> Tensor:
        if self._compiled_loss is None:
            return self.loss(batch)
        # Read at every step, since callbacks such as `GradientAccumulationScheduler` change it.
        return self._compiled_loss(batch, cuda_graphs=self.trainer.accumulate_grad_batches == 1)

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        # Not Lightning's `clip_gradients`, which refuses fused optimisers under any mixed precision.
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        norm = nn.utils.get_total_norm([parameter.grad for parameter in parameters if parameter.grad is not None])
        limit = self.max_gradient_norm if gradient_clip_val is None else gradient_clip_val
        if limit and gradient_clip_algorithm == "value":
            nn.utils.clip_grad_value_(parameters, limit)
        elif limit:
            nn.utils.clip_grads_with_norm_(parameters, limit, norm)
        if self._guard is not None:
            self._guard.check(optimizer, norm)

    def on_validation_epoch_end(self) -> None:
        super().on_validation_epoch_end()
        # Lightning leaves out a plateau step after resuming, so validation takes those steps itself.
        in_training = self.trainer.state.fn == "fit" and not self.trainer.sanity_checking
        if in_training and isinstance(scheduler := self.lr_schedulers(), ReduceLROnPlateau):
            scheduler.step(self.validation_scores[VALIDATION_ERROR])

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()
