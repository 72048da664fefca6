"""The options that say how to read samples, which `cluster` and `align` share."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

FORMATS = "a folder or zip of images, a TIFF stack, or a table (CSV, XLSX, Parquet, ARFF, NPY, NPZ, MAT, H5AD, MTX)"

_OPTIONS: dict[str, dict[str, Any]] = {
    "columns": {"metavar": "A,B", "action": "append", "help": "measure only these, by heading or by number from 1"},
    "ignore": {"metavar": "A,B", "action": "append", "help": "do not measure these"},
    "labels": {"metavar": "COLUMN", "help": "known classes: not measured, but written out and scored against"},
    "ids": {"metavar": "COLUMN", "help": "names the rows, and is not measured (default: by its heading)"},
    "header": {"metavar": "LINE", "type": int, "help": "the line of the headings, or 0 for none (default: found)"},
    "transpose": {"action": "store_true", "help": "the samples are the columns"},
    "encoding": {"metavar": "NAME", "help": "of a text file, such as cp1251 (default: Unicode, else Windows-1252)"},
    "sheet": {"metavar": "NAME", "help": "of a workbook (default: the fullest)"},
    "layer": {"metavar": "NAME", "help": "of an H5AD file: measure this layer, and not X"},
    "embedding": {"metavar": "NAME", "help": "of an H5AD file: measure this entry of obsm, such as X_pca, and not X"},
}


def add_features_option(parser: ArgumentParser) -> None:
    what = "what images are compared by: pixels (the default), or dinov2, a pretrained network, for ordinary photos"
    parser.add_argument("--features", default="pixels", metavar="F", help=what)


def add_table_options(parser: ArgumentParser, sides: Sequence[str] = (), description: str | None = None) -> None:
    """Each option, and for each of the `sides` its twin, such as --x-columns."""
    group = parser.add_argument_group("reading tables", description)
    for name, settings in _OPTIONS.items():
        group.add_argument(f"--{name}", **settings)
        for side in sides:
            group.add_argument(f"--{side}-{name}", **settings).help = SUPPRESS


def table_options(arguments: Namespace, side: str | None = None) -> dict[str, Any]:
    """The options by name; for one side, its own or else the common ones."""
    values = vars(arguments)
    own = {name: values.get(f"{side}_{name}") for name in _OPTIONS}
    # A header of 0 is given, and a flag that is False is not.
    return {name: values[name] if value is None or value is False else value for name, value in own.items()}
