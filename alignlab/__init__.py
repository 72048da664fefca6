"""Find matching structure in data. Names load on first use, so that importing the package costs nothing."""

from typing import TYPE_CHECKING

from alignlab.core.lazy import lazy_exports

if TYPE_CHECKING:
    from alignlab.api.alignment import align
    from alignlab.api.clustering import cluster
    from alignlab.api.experiments import run, sweep
    from alignlab.api.registration import register
    from alignlab.api.scenes import SceneClassifier
    from alignlab.io.clouds import read_points

__all__ = ["SceneClassifier", "align", "cluster", "read_points", "register", "run", "sweep"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "SceneClassifier": "alignlab.api.scenes",
        "align": "alignlab.api.alignment",
        "cluster": "alignlab.api.clustering",
        "read_points": "alignlab.io.clouds",
        "register": "alignlab.api.registration",
        "run": "alignlab.api.experiments",
        "sweep": "alignlab.api.experiments",
    },
)
