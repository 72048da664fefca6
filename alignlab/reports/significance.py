"""How far a comparison can be trusted: intervals over seeds, and paired tests over the test problems."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from alignlab.core.errors import InputError
from alignlab.reports.replicates import Replicates

_SCENE_MEAN = "_scene_mean"
# The smallest two-sided p is then 0.0002. Where few problems differ, every pattern of signs is tried.
_RESAMPLES = 9999


def half_interval(values: pd.Series) -> float:
    """Half the width of Student's 95% confidence interval for their mean; NaN for a single value."""
    if len(values) < 2:
        return math.nan
    return float(stats.t.ppf(0.975, len(values) - 1) * values.sem(skipna=False))


def is_named(setting: Replicates, against: str) -> bool:
    """Whether the row has this model, or all of these `COLUMN=VALUE`, which commas separate."""
    wanted = against if "=" in against else f"model={against}"
    # A value may hold commas itself, so each label that is asked for is struck out whole.
    rest = f",{wanted},"
    for column, value in setting.labels.items():
        rest = rest.replace(f",{column}={value},", ",")
    return rest == ","


def paired_tests(settings: Sequence[Replicates], against: str, metrics: Sequence[str]) -> pd.DataFrame:
    """The p of each row's metrics, against the one named row that was tested on the same problems. Else NaN."""
    problems = [_by_problem(setting, metrics) for setting in settings]
    data = [_data_labels(setting, against) for setting in settings]
    named = [row for row, setting in enumerate(settings) if is_named(setting, against)]
    values = pd.DataFrame(math.nan, range(len(settings)), list(metrics))
    for row, own in enumerate(problems):
        same = [other for other in named if data[other] == data[row] and problems[other].index.equals(own.index)]
        if len(same) > 1:
            labels = pd.DataFrame([settings[other].labels for other in same])
            columns = " or ".join(f"{column}=VALUE" for column in labels if labels[column].nunique() > 1)
            raise InputError(f"--against {against} names {len(same)} rows of one test; give {columns} too")
        if same and row not in named:
            differences = (own - problems[same[0]]).reindex(columns=metrics)
            values.loc[row] = [sign_flip_p(differences[metric].to_numpy()) for metric in metrics]
    return values


def _data_labels(setting: Replicates, against: str) -> dict[str, str]:
    """Those that may change the problems but not their names, as noise does; less those that are being compared."""
    compared = {column for column in setting.labels if f",{column}=" in f",{against}"}
    if compared & {"experiment", "data"}:
        return {}
    own = (column for column in setting.labels if column == "experiment" or column.startswith("data"))
    return {column: setting.labels[column] for column in own if column not in compared and "batch_size" not in column}


def sign_flip_p(differences: np.ndarray) -> float:
    """The two-sided paired permutation test of a mean difference of zero. For right and wrong it is McNemar's test."""
    if not len(differences) or not np.isfinite(differences).all():
        return math.nan
    differing = differences[differences != 0]
    if len(differing) < 2:
        return 1.0
    options = {"permutation_type": "samples", "n_resamples": _RESAMPLES, "batch": 500, "rng": 0}
    return float(stats.permutation_test((differing,), np.sum, **options).pvalue)


def _by_problem(setting: Replicates, metrics: Sequence[str]) -> pd.DataFrame:
    """Each problem's part in those metrics that are means over the problems, averaged over the seeds."""
    tables = []
    for run in (run for run in setting.runs if run.folder.samples_file.exists()):
        samples, columns = pd.read_csv(run.folder.samples_file), run.record.get("averaged_columns", {})
        parts = {}
        for metric in metrics:
            name = metric.removeprefix("test/").removesuffix(_SCENE_MEAN)
            column = columns.get(name, None if columns else name)
            if column in samples and pd.api.types.is_numeric_dtype(samples[column]):
                by_scene = metric.endswith(_SCENE_MEAN) and "scene" in samples
                sizes = samples.groupby("scene")[column].transform("size") if by_scene else 1
                parts[metric] = samples[column].astype(float) / sizes
        keys = samples.reindex(columns=["id", "name"]).assign(dataset=run.record["data"].get("dataset")).fillna("")
        tables.append(pd.DataFrame(parts, samples.index).set_index(pd.MultiIndex.from_frame(keys.astype(str))))
    return pd.concat(tables).groupby(level=[0, 1, 2]).mean(skipna=False) if tables else pd.DataFrame()
