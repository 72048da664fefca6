"""Metrics over a table of scored samples, and the gathering of that table from all processes."""

from typing import Any

import pandas as pd
import torch
from torchmetrics import CatMetric

Row = dict[str, Any]


def gather_samples(rows: list[Row]) -> pd.DataFrame:
    """Every process's rows, ordered by `id`, without the repeats that padding adds."""
    parts: list[Any] = [rows]
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        parts = [None] * torch.distributed.get_world_size()
        torch.distributed.all_gather_object(parts, rows)
    samples = pd.DataFrame([row for part in parts for row in part])
    return samples.drop_duplicates("id").sort_values("id", ignore_index=True)


def without_details(samples: pd.DataFrame) -> pd.DataFrame:
    """Columns that start with an underscore are for the report's figures alone, and may hold arrays."""
    return samples[[column for column in samples if not column.startswith("_")]]


class ColumnMetric(CatMetric):
    """Collects one column of the samples, in float64. A NaN stays, so that a failure cannot improve a score."""

    def __init__(self, column: str) -> None:
        # The samples are gathered already; gathering again would count each once a process.
        super().__init__(nan_strategy="disable", sync_on_compute=False)
        self.set_dtype(torch.float64)
        self.column = column

    def update(self, samples: pd.DataFrame) -> None:
        super().update(torch.tensor(samples[self.column].to_numpy(dtype=float)))


class ColumnMean(ColumnMetric):
    def compute(self) -> torch.Tensor:
        return super().compute().mean()


class ColumnMedian(ColumnMetric):
    def compute(self) -> torch.Tensor:
        return super().compute().quantile(0.5)
