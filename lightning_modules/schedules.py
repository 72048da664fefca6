"""Learning-rate schedules, and how any of torch's schedulers is handed to Lightning."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pytorch_lightning import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from alignlab.core.errors import InputError, unknown_name
from alignlab.lightning_modules.method import VALIDATION_ERROR


def warm_up_cosine(optimizer: Optimizer, total_steps: int, warm_up: float = 0.03) -> LRScheduler:
    """Rise over the first `warm_up` share of the steps, and anneal to zero; it gets the most out of a short run."""

    def factor(step: int) -> float:
        rise = min(1, (step + 1) / (warm_up * total_steps)) if warm_up else 1
        return rise * (1 + math.cos(math.pi * step / total_steps)) / 2

    return LambdaLR(optimizer, factor)


def step_decay(
    optimizer: Optimizer, total_steps: int, milestones: Sequence[float] = (0.3, 0.6, 0.8), gamma: float = 0.1
) -> LRScheduler:
    """Multiply the rate by `gamma` at these shares of the steps. The defaults are those of DCP and PRNet."""
    return LambdaLR(optimizer, lambda step: gamma ** sum(step >= share * total_steps for share in milestones))


@dataclass(frozen=True)
class Schedule:
    """Makes a scheduler from an optimiser. One that takes `total_steps` is given the trainer's.

    Attributes:
        interval: `epoch` or `step`. None is `step` for a scheduler that takes `total_steps`, and else `epoch`. One that
            watches for a plateau steps after each validation.
    """

    make: Callable[..., Any]
    interval: str | None = None

    def for_lightning(self, optimizer: Optimizer, trainer: Trainer) -> dict[str, Any]:
        if self.interval not in (None, "epoch", "step"):
            raise unknown_name("scheduler.interval", str(self.interval), ("epoch", "step"))
        length = {}
        asked = inspect.signature(self.make).parameters.get("total_steps")
        if asked is not None and asked.default in (None, asked.empty):
            length["total_steps"] = trainer.estimated_stepping_batches
            if not 0 < length["total_steps"] < math.inf:
                raise InputError("this schedule needs the length of training; give the trainer max_epochs or max_steps")
        scheduler = self.make(optimizer, **length)
        if not isinstance(scheduler, ReduceLROnPlateau):
            return {"scheduler": scheduler, "interval": self.interval or ("epoch" if asked is None else "step")}
        every = trainer.check_val_every_n_epoch or 1
        return {"scheduler": scheduler, "monitor": VALIDATION_ERROR, "frequency": every, "strict": False}


# What a model's own `schedule` may name. Torch waits until `patience` is exceeded: 19 is the paper's 20 epochs.
SCHEDULES = {
    "plateau": Schedule(partial(ReduceLROnPlateau, factor=0.5, patience=19)),
    "cosine": Schedule(warm_up_cosine),
    "step": Schedule(step_decay),
}
