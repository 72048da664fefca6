"""`alignlab cluster`: images or a table in; labels and a page that explains them out."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from alignlab.commands.messages import tell
from alignlab.commands.table_options import FORMATS, add_features_option, add_table_options, table_options

HELP = "sort images, or the rows of a table, into clusters"
_MOST_SIZES_PRINTED = 40


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "A page that explains the clusters is written beside the labels: labels.sheet.html for labels.csv."
    add = parser.add_argument
    add("samples", type=Path, metavar="IMAGES_OR_TABLE", help=FORMATS)
    add("-k", "--clusters", type=int, metavar="N", help="the number of clusters (default: estimated)")
    add("-o", "--output", type=Path, metavar="labels.csv", help="the labels (default: NAME.clusters.csv, here)")
    add("--method", default="auto", metavar="M", help="auto (the default), lcass, cass, ssc, lrr, lsr or a checkpoint")
    add("--seed", type=int, default=0, metavar="N", help="fixes every random choice (default: 0)")
    add("--annotate", type=Path, metavar="FILE", help="a copy of the table with the clusters added: CSV, XLSX or H5AD")
    add("--save-model", type=Path, metavar="MODEL", help="store the clusters, to put new samples in them later")
    add("--model", type=Path, metavar="MODEL", help="put the samples in the clusters of this stored model")
    add_features_option(parser)
    add_table_options(parser)


def execute(arguments: Namespace) -> int:
    import numpy as np

    from alignlab.api.clustering import Job, Outputs, cluster_and_write
    from alignlab.io.samples import Choices

    output = arguments.output or Path(f"{arguments.samples.resolve().stem}.clusters.csv")
    outputs = Outputs(output, arguments.annotate, arguments.save_model, user_named_labels=bool(arguments.output))
    settings = arguments.clusters, arguments.method, arguments.seed, arguments.features, arguments.model
    job = Job(arguments.samples, Choices(**table_options(arguments)), *settings)
    fitted = cluster_and_write(job, outputs, partial(print, flush=True), tell)
    sizes = np.bincount(fitted.labels_, minlength=fitted.n_clusters_)
    is_estimated = arguments.clusters is None and arguments.model is None
    print(f"samples: {sizes.sum()}")
    print(f"clusters: {len(sizes)}{' (estimated; give -k to set it)' * is_estimated}")
    print(f"sizes: {' '.join(map(str, sizes[:_MOST_SIZES_PRINTED]))}{' ...' * (len(sizes) > _MOST_SIZES_PRINTED)}")
    print(f"method: {fitted.method_}")
    for name, path in outputs.files.items():
        print(f"{name}: {path}")
    return 0
