"""Our side of each job through Python. An answer is plain arrays, in the form that the peer's has too."""

from importlib import import_module
from pathlib import Path
from typing import Any

import alignlab


def register(source: Any, target: Any, options: dict[str, Any] | None = None) -> Any:
    return [alignlab.register(source, target, **options or {}).transform]


def register_pairs(pairs: Any) -> Any:
    return list(alignlab.register_pairs(pairs, progress=False)["transform"])


def merge(scans: Any, options: dict[str, Any] | None = None) -> Any:
    return alignlab.merge(scans, progress=False, **options or {}).poses


def compare(scan: Path, mesh: Path) -> Any:
    return alignlab.compare(scan, mesh).distances


def transform(file: Path, matrix: Any) -> Path:
    alignlab.transform(file, matrix, output := file.with_stem("moved"))
    return output


def cluster(rows: Any, count: int | None = None) -> Any:
    return alignlab.cluster(rows, count)


cluster_unaided = cluster_words = cluster


def cluster_model(folder: Path, rows: Any) -> Any:
    return alignlab.cluster(rows, model=folder / "model.ckpt")


def align(x: Any, y: Any, anchors: Any) -> Any:
    return alignlab.align(x, y, anchors).matches


def scenes_fit(folder: Path) -> Any:
    """The answer is how to call the model."""
    alignlab.SceneClassifier(cache=False).fit(folder / "train").save(folder / "model.ckpt")
    return scenes_predict


def scenes_predict(folder: Path, files: list[Path]) -> Any:
    return alignlab.SceneClassifier.load(folder / "model.ckpt", cache=False).predict(files, unknown=False)


def read_table(file: Path) -> Any:
    from alignlab.io.samples import read_samples

    _import_pandas()
    return read_samples(file).values


def read_points(file: Path) -> Any:
    _import_pandas()
    return alignlab.read_points(file)


def read_cloud(file: Path) -> Any:
    return alignlab.read_cloud(file).points


def write_cloud(file: Path, points: Any) -> Path:
    alignlab.write_cloud(file, points)
    return file


def _import_pandas() -> None:
    """A tiny file is read without it, so the first call would leave its import to be timed with a larger one."""
    import_module("pandas")
