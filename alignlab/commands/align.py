"""`alignlab align`: two sets and a few known pairs in; matches, embeddings and a plot out."""

import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from alignlab.commands.messages import tell
from alignlab.commands.table_options import FORMATS, add_features_option, add_table_options, table_options

HELP = "match the images or rows of one set to those of another, from a few known pairs"
_OPTIONAL_FOR_POT = ("torch", "jax", "cupy", "tensorflow", "sklearn", "networkx", "cvxopt", "geomloss", "pykeops")


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Each line of the anchors file names a sample of X and then its partner in Y: by file name, by id, or by row "
        "number counted from 0. Three well-spread pairs fix a curve or a loop. --labels names a column of Y that is "
        "carried to X, and that colours the plot."
    )
    add = parser.add_argument
    add("x", type=Path, metavar="X", help=FORMATS)
    add("y", type=Path, metavar="Y", help="the set in which matches are sought, of any length and width")
    add("--anchors", type=Path, metavar="pairs.csv", help="known pairs (default: none)")
    add("-o", "--output", type=Path, metavar="FOLDER", help="for the results (default: X-to-Y, here)")
    add("--method", default="auto", metavar="M", help="auto (the default), a model such as glma, or a checkpoint")
    add("--seed", type=int, default=0, metavar="N", help="fixes every random choice (default: 0)")
    add("--one-to-one", action="store_true", help="use no sample of Y twice")
    add("--annotate", action="store_true", help="also write a copy of X with its matches added, in X's format")
    add_features_option(parser)
    add_table_options(
        parser, "xy", "Each is for both sets. For one of them, write --x-columns, --y-transpose and so on."
    )


def execute(arguments: Namespace) -> int:
    _import_pot_alone()
    from alignlab.api.alignment import OUTPUTS, align_and_write, copy_names
    from alignlab.reports.alignment_page import facts_of

    output = arguments.output or Path(f"{arguments.x.resolve().stem}-to-{arguments.y.resolve().stem}")
    x, y = table_options(arguments, "x"), table_options(arguments, "y")
    options = {name: {"x": x[name], "y": y[name]} for name in x}
    result = align_and_write(
        arguments.x,
        arguments.y,
        arguments.anchors,
        options,
        arguments.method,
        arguments.seed,
        output,
        print,
        arguments.features,
        arguments.one_to_one,
        arguments.annotate,
    )
    for note in result.notes:
        tell(note)
    for name, value in facts_of(result, arguments.method).items():
        print(f"{name}: {value}")
    copies = copy_names(arguments.x, arguments.y, options) if arguments.annotate else []
    print(f"written to {output}: {', '.join([*OUTPUTS, *copies])}")
    return 0


def _import_pot_alone() -> None:
    """POT imports each optional library that it finds, and SciPy's statistics for its sample data. That takes seconds.

    None of them is needed here. Only a command may hide them, since no other code in its process uses POT.
    """
    stand_ins: dict[str, Any] = {**dict.fromkeys(_OPTIONAL_FOR_POT), "ot.datasets": ModuleType("ot.datasets")}
    hidden = {name: stand_in for name, stand_in in stand_ins.items() if name not in sys.modules}
    # Importing a name whose entry is None raises ImportError.
    sys.modules.update(hidden)
    try:
        import_module("ot")
    finally:
        for name in hidden:
            del sys.modules[name]
