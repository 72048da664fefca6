"""The figures of a set, and whether one run's are worse than another's by more than chance."""

import numpy as np
import pandas as pd

HIGH_CONFIDENCE = 0.9
# The counts of pairs, each with the sign of an improvement.
COUNTS = {"Right": 1, "Right and `sure`": 1, "Wrong, over 0.9": -1, "Right but `failed`": -1}
# One-sided, at 5%. Three pairs lost and none gained is the smallest change that exceeds it.
_SIGNIFICANT_Z = 1.645
# In radii. Smaller errors are rounding.
_ERROR_FLOOR = 1e-6
_MAX_ERROR_RATIO = 1.25


def flags(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether each pair is among each of `COUNTS`."""
    right, verdict = rows["right"].astype(bool), rows["verdict"]
    is_confident = (rows["confidence"] > HIGH_CONFIDENCE) & (verdict != "failed")
    columns = right, right & (verdict == "sure"), ~right & is_confident, right & (verdict == "failed")
    return pd.DataFrame(dict(zip(COUNTS, columns, strict=True)))


def changes(new: pd.DataFrame, old: pd.DataFrame) -> np.ndarray:
    """For each pair and each of `COUNTS`: 1 if only the new run counts it, and -1 if only the old one does."""
    return flags(new).to_numpy(int) - flags(old).to_numpy(int)


def error_ratio(new: pd.DataFrame, old: pd.DataFrame) -> float:
    """The geometric mean of the new error over the old, on the pairs that both got right. Rows are in one order."""
    errors = np.array([rows["error"].where(rows["right"].astype(bool)) for rows in (new, old)], dtype=float)
    logs = np.log(errors[:, ~np.isnan(errors).any(axis=0)] + _ERROR_FLOOR)
    return float(np.exp(np.mean(logs[0] - logs[1]))) if logs.size else 1.0


def losses(new: pd.DataFrame, old: pd.DataFrame) -> list[str]:
    """The figures of one set that fell: counts by McNemar's test, and the error if it grew by a quarter."""
    gains = changes(new, old) * list(COUNTS.values())
    has_fallen = -gains.sum(axis=0) > _SIGNIFICANT_Z * np.sqrt(np.abs(gains).sum(axis=0))
    fallen = [name for name, fell in zip(COUNTS, has_fallen, strict=True) if fell]
    return fallen + ["Error"] * (error_ratio(new, old) > _MAX_ERROR_RATIO)


def summary(rows: pd.DataFrame) -> dict[str, str]:
    errors = rows["error"][rows["right"].astype(bool)].dropna()
    return {
        "Pairs": str(len(rows)),
        **{name: str(count) for name, count in flags(rows).sum().items()},
        "Median error, % of radius": f"{100 * errors.median():.2g}" if len(errors) else "",
        "CPU ms a pair": f"{1000 * rows['seconds'].mean():.0f}",
    }
