"""Find matching structure in data. Names load on first use, so that importing the package costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alignlab.api.alignment import align
    from alignlab.api.clustering import cluster
    from alignlab.api.experiments import run, sweep
    from alignlab.api.registration import register
    from alignlab.api.scenes import SceneClassifier
    from alignlab.io.clouds import read_points

__all__ = ["SceneClassifier", "align", "cluster", "read_points", "register", "run", "sweep"]

_HOMES = {
    "SceneClassifier": "alignlab.api.scenes",
    "align": "alignlab.api.alignment",
    "cluster": "alignlab.api.clustering",
    "read_points": "alignlab.io.clouds",
    "register": "alignlab.api.registration",
    "run": "alignlab.api.experiments",
    "sweep": "alignlab.api.experiments",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'alignlab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
