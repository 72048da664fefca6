"""The figures of a test on real scans: recall by scene, and how far verdicts and confidence can be trusted."""

import math

import pandas as pd

# The overlap that divides 3DMatch from 3DLoMatch.
_LOW_OVERLAP = 0.3
_CONFIDENCE_BINS = 5


def scan_figures(samples: pd.DataFrame) -> dict[str, float]:
    """From the rows of `samples.csv`. A share of no pairs is left out."""
    right, verdict = samples["refined_right"], samples["verdict"]
    figures = {
        **_recalls(samples, "right", "recall"),
        **_recalls(samples, "refined_right", "refined_recall"),
        "sure_among_right": (verdict[right] == "sure").mean(),
        "failed_among_right": (verdict[right] == "failed").mean(),
        "wrong_among_sure": (~right[verdict == "sure"]).mean(),
    }
    if "confidence" in samples:
        bins = calibration(samples)
        figures["calibration_error"] = ((bins["confidence"] - bins["right"]).abs() * bins["pairs"]).sum() / len(samples)
    figures |= {f"recall_in_{scene}": share for scene, share in samples.groupby("scene")["right"].mean().items()}
    return {name: float(value) for name, value in figures.items() if not math.isnan(value)}


def calibration(samples: pd.DataFrame) -> pd.DataFrame:
    """For each fifth of the range of `confidence` that has pairs: their count, mean confidence and share right."""
    fifth = (samples["confidence"] * _CONFIDENCE_BINS // 1).clip(upper=_CONFIDENCE_BINS - 1).rename("fifth")
    return samples.groupby(fifth).agg(
        pairs=("confidence", "size"), confidence=("confidence", "mean"), right=("refined_right", "mean")
    )


def scene_mean(samples: pd.DataFrame, column: str) -> float:
    return float(samples.groupby("scene")[column].mean().mean())


def _recalls(samples: pd.DataFrame, column: str, name: str) -> dict[str, float]:
    parts = {"scene_mean": samples}
    if "reporting" in samples:
        parts["reporting_mean"] = samples[samples["reporting"]]
    recalls = {f"{name}_{part}": scene_mean(rows, column) for part, rows in parts.items()}
    if "overlap" in samples:
        recalls[f"{name}_over_30_overlap"] = samples[column][samples["overlap"] > _LOW_OVERLAP].mean()
    return recalls
