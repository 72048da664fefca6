"""A W&B workspace for each task, made from the same yaml as the task's comparison tables."""

from typing import Any

from alignlab.core.errors import missing_extra
from alignlab.reports.charts import CURVES
from alignlab.runner.configs import Configs

_STEP = "trainer/global_step"


def workspaces(entity: str, project: str, configs: Configs) -> dict[str, Any]:
    """Unsaved `wandb_workspaces` views by task. Nothing is sent until one's `save` is called."""
    learning = {model["task"] for name in configs.options("model") if "network" in (model := configs.model(name))}
    tasks = [configs.task(name) for name in configs.options("task")]
    headlines: dict[str, dict[str, None]] = {}
    for task in tasks:
        headlines.setdefault(task["name"], {}).update(dict.fromkeys(f"test/{name}" for name in task["headline"]))
    return {name: _workspace(entity, project, name, list(keys), name in learning) for name, keys in headlines.items()}


def _workspace(entity: str, project: str, task: str, metrics: list[str], learns: bool) -> Any:
    try:
        import wandb_workspaces.reports.v2 as panels
        import wandb_workspaces.workspaces as views
    except ImportError as error:
        raise missing_extra("dashboards", "saving dashboards") from error

    sections: dict[str, list[Any]] = {
        "Scores": [panels.BarPlot(title=key.removeprefix("test/"), metrics=[key]) for key in metrics],
        "Training": [panels.LinePlot(title=key, x=_STEP, y=[key], log_y=True) for key in CURVES if learns],
        "Samples": [
            panels.MediaBrowser(media_keys=["test/figures"]),
            panels.WeavePanelSummaryTable(table_name="test/samples"),
        ],
    }
    return views.Workspace(
        entity=entity,
        project=project,
        name=f"alignlab {task}",
        sections=[views.Section(name=name, panels=found, is_open=True) for name, found in sections.items() if found],
        runset_settings=views.RunsetSettings(
            filters=[views.Metric("JobType") == task],
            # Runs that differ only in their seed become one bar, as they become one row of a comparison.
            groupby=[views.Metric("Group"), views.Config("setting")],
            pinned_columns=[f"summary:{key}" for key in metrics],
        ),
    )
