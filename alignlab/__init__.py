"""Find matching structure in data. Names load on first use, so that importing the package costs nothing."""

from typing import TYPE_CHECKING

from alignlab.core.lazy import lazy_exports

if TYPE_CHECKING:
    from alignlab.api.alignment import align
    from alignlab.api.clouds import transform, write_cloud
    from alignlab.api.clustering import cluster, load_model, save_model
    from alignlab.api.deviations import compare
    from alignlab.api.experiments import build, run, sweep
    from alignlab.api.many_pairs import register_pairs
    from alignlab.api.merging import merge
    from alignlab.api.registration import register
    from alignlab.api.scenes import SceneClassifier
    from alignlab.io.clouds import Cloud, read_cloud, read_points

__all__ = [
    "Cloud",
    "SceneClassifier",
    "align",
    "build",
    "cluster",
    "compare",
    "load_model",
    "merge",
    "read_cloud",
    "read_points",
    "register",
    "register_pairs",
    "run",
    "save_model",
    "sweep",
    "transform",
    "write_cloud",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Cloud": "alignlab.io.clouds",
        "SceneClassifier": "alignlab.api.scenes",
        "align": "alignlab.api.alignment",
        "build": "alignlab.api.experiments",
        "cluster": "alignlab.api.clustering",
        "compare": "alignlab.api.deviations",
        "load_model": "alignlab.api.clustering",
        "merge": "alignlab.api.merging",
        "read_cloud": "alignlab.io.clouds",
        "read_points": "alignlab.io.clouds",
        "register": "alignlab.api.registration",
        "register_pairs": "alignlab.api.many_pairs",
        "run": "alignlab.api.experiments",
        "save_model": "alignlab.api.clustering",
        "sweep": "alignlab.api.experiments",
        "transform": "alignlab.api.clouds",
        "write_cloud": "alignlab.api.clouds",
    },
)
