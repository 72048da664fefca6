"""A run's `report.html`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from alignlab.core.number_text import figure_text
from alignlab.reports.charts import CURVES_MEANING, curve_chart
from alignlab.reports.glossary import metric_meanings
from alignlab.reports.page import Section, Table, write_page


def write_run_page(
    path: Path,
    title: str,
    task: str,
    metrics: Mapping[str, float],
    curves: pd.DataFrame,
    task_sections: Sequence[Section],
    record: Mapping[str, Any],
    config_text: str,
) -> None:
    values = {key: figure_text(value) for key, value in metrics.items()}
    sections = [Section("Metrics", table=Table.of_facts(values, metric_meanings(task, metrics)))]
    columns = [column for column in curves if column not in ("step", "train/learning_rate")]
    if columns:
        sections.append(
            Section("Training", CURVES_MEANING, images=[curve_chart({title: curves}, name) for name in columns])
        )
    facts = {key: _text(value) for key, value in record.items() if value not in (None, [])}
    facts.pop("averaged_columns", None)
    ending = [Section("Record", table=Table.of_facts(facts)), Section("Config", listing=config_text)]
    write_page(path, title, [*sections, *task_sections, *ending])


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_text(item)}" for key, item in value.items() if item not in (None, ""))
    return " ".join(value) if isinstance(value, list) else str(value)
