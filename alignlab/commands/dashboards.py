"""`alignlab dashboards`: one saved view for each task in a W&B project."""

import argparse

from alignlab.core.errors import InputError

HELP = "add a dashboard for each task to a Weights & Biases project"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", metavar="ENTITY/PROJECT")
    parser.add_argument("--config-dir", "-cd", metavar="FOLDER", help="your own configs, whose tasks get one too")


def execute(arguments: argparse.Namespace) -> int:
    entity, _, project = arguments.project.partition("/")
    if not entity or not project:
        raise InputError(f"give the project as ENTITY/PROJECT, not {arguments.project!r}")
    from alignlab.reports.dashboards import workspaces
    from alignlab.runner.configs import Configs
    from alignlab.runner.wandb_account import has_key, import_wandb

    wandb = import_wandb()
    if not has_key():
        raise InputError("W&B has no key; run `wandb login` first")
    try:
        for task, view in workspaces(entity, project, Configs(arguments.config_dir)).items():
            print(f"{task}: {view.save().url}")
    except wandb.Error as error:
        raise InputError(f"W&B did not save the dashboards ({error})") from error
    return 0
