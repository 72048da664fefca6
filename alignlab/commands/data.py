"""`alignlab data`: which real datasets are present, and how to get the others."""

import argparse
from typing import TYPE_CHECKING

from alignlab.core.errors import unknown_name

if TYPE_CHECKING:
    from alignlab.api.datasets import DatasetStatus

HELP = "show which datasets are present, and how to get the others"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="one dataset; all by default")
    parser.add_argument("--data-dir", metavar="FOLDER", help="look here; by default $ALIGNLAB_DATA, else the cache")


def execute(arguments: argparse.Namespace) -> int:
    from alignlab.api.datasets import dataset_statuses

    statuses = {status.name: status for status in dataset_statuses(arguments.data_dir)}
    chosen = list(statuses) if arguments.name is None else [arguments.name.lower()]
    if chosen[0] not in statuses:
        raise unknown_name("dataset", arguments.name, statuses)
    width = max(map(len, chosen))
    print(f"Datasets under {statuses[chosen[0]].folder.parent}\n")
    for status in map(statuses.__getitem__, chosen):
        print(f"{status.name:<{width}}  {status.state}  for {', '.join(status.experiments)}")
        if status.state != "present" or arguments.name:
            print("".join(f"    {line}\n" for line in _advice(status)), end="")
    return 0


def _advice(status: "DatasetStatus") -> list[str]:
    by_hand = f"put {status.wanted} in {status.folder}"
    if not status.addresses:
        return [*filter(None, [status.fault]), f"It cannot be downloaded: {by_hand}"]
    return [*filter(None, [status.fault]), f"A run downloads it from {status.addresses[0]}", f"Or {by_hand}"]
