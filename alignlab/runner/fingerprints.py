"""Digests of the code and the data behind a job, by which a sweep tells a finished job from a stale one."""

import ast
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import joblib
import torch

from alignlab.core.files import sha256_of, write_text
from alignlab.io.image_list import ImageList
from alignlab.runner.job import Job
from alignlab.runner.provenance import library_versions

# The last three lie outside the first in a checkout without links.
_OWN_PACKAGES = ("alignlab", "alignlab.datamodules", "alignlab.lightning_modules", "alignlab.solvers")
_INSTALLED = tuple(Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib"))
# Their versions stand for their code.
_VERSIONED = ("alignlab", "torch", "pytorch_lightning", "torchmetrics", "numpy", "scipy", "sklearn", "transformers")
_RESULT_NODES = ("model", "data", "task", "trainer", "optimizer", "scheduler", "callbacks")
_OUTPUT_MARKS = {"run.json", "multirun.yaml", "comparison.csv"}


def fingerprints(job: Job, data: Any) -> dict[str, str]:
    """They depend on contents, not on paths, times or the seed, so replicates on other machines share them."""
    texts = list(_texts({node: job.config.get(node) for node in _RESULT_NODES}))
    classes = [text for key, text in texts if key == "_target_"]
    data_texts, cache_dir = set(_texts(job.config["data"])), Path(job.config["cache_dir"])
    sources = sorted(set(map(sha256_of, _own_sources() + _users_sources(classes))))
    # A method's own files count as code, so that methods which were tested on the same data share that digest.
    of_method = _contents([*_named_files(t for t in texts if t not in data_texts), *_model_folders(job)], cache_dir)
    code = _digest([library_versions(), *sources, of_method])
    contents = _contents([*data.files(), *_named_files(t for t in texts if t in data_texts)], cache_dir)
    # Counts tell the same files apart when they are divided otherwise, as between training and test.
    counts = [value for value in data.describe().values() if isinstance(value, int)]
    return {"code": code, "data": contents and _digest([contents, counts])}


def content_digest(data: Any) -> str | None:
    """For a user's dataset, which may read anything, a digest of what it gives; None where that cannot be hashed."""
    if type(data).__module__.startswith("alignlab."):
        return ""
    try:
        return str(joblib.hash(_by_content(data.fixed_content())))
    except Exception:
        return None


def _by_content(value: Any) -> Any:
    """Pickled as they are, files would be only their names, and tensors would hold their addresses in memory."""
    if isinstance(value, Mapping):
        return {key: _by_content(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_by_content, value))
    if isinstance(value, ImageList):
        return value.digests
    if isinstance(value, Path):
        return [value.name, *map(sha256_of, _files_under(value))]
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else value


def _named_files(texts: Iterable[tuple[str, str]]) -> list[Path]:
    return [Path(text) for _, text in texts if os.path.isfile(text)]  # noqa: PTH113 (a text may be no path)


def _model_folders(job: Job) -> list[Path]:
    """Such as one of pretrained weights. A bare word is no path here, since any word may happen to name a folder."""
    places = (job.config["cache_dir"], job.config["data_dir"])
    paths = [Path(text) for _, text in _texts(job.config["model"]) if text not in places]
    return [path for path in paths if len(path.parts) > 1 and os.path.isdir(path)]  # noqa: PTH112


def _texts(node: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(node, Mapping):
        for name, value in node.items():
            yield from _texts(value, name)
    elif isinstance(node, list):
        for value in node:
            yield from _texts(value, key)
    elif isinstance(node, str):
        yield key, node


def _own_sources() -> list[Path]:
    """Our code, and the weights that solvers keep as JSON. A network's weights count as the job's checkpoint."""
    places = [place for package in _OWN_PACKAGES for place in _places_of(package)]
    return [file for place in places for file in _files_under(place, (".py", ".json"))]


def _users_sources(classes: Iterable[str]) -> list[Path]:
    """The packages and modules that hold these classes, and whatever those import that is not an installed library."""
    named = {name.partition(".")[0] for name in classes}
    found: dict[str, list[Path]] = {}
    waiting = set(named)
    while waiting:
        name = waiting.pop()
        places = [] if name in _VERSIONED or name in sys.stdlib_module_names else _places_of(name)
        own = [place for place in places if name in named or not any(map(place.is_relative_to, _INSTALLED))]
        found[name] = [file for place in own for file in _files_under(place, ".py")]
        waiting |= {imported for file in found[name] for imported in _imports(file)} - found.keys()
    return [file for name in sorted(found) for file in found[name]]


def _places_of(module: str) -> list[Path]:
    with suppress(ImportError, ValueError):
        if (spec := find_spec(module)) is not None:
            places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
            return [Path(place) for place in places]
    return []


def _imports(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _files_under(place: Path, ending: str | tuple[str, ...] = "") -> list[Path]:
    """Without hidden files, and without runs, which a user may keep beside the data."""
    if not place.is_dir():
        return [place] if place.is_file() else []
    files, visited = [], set()
    for folder, subfolders, names in os.walk(place, followlinks=True):
        if (real := Path(folder).resolve()) in visited or (Path(folder) != place and _OUTPUT_MARKS & set(names)):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__")))
        files += [Path(folder, name) for name in sorted(names) if name.endswith(ending) and not name.startswith(".")]
    return [file for file in files if file.is_file()]


def _contents(places: Iterable[Path], cache_dir: Path) -> str:
    """The files are read once; the digest is then kept for as long as their sizes and times stay."""
    files = [(file, file.relative_to(place.parent).parts[1:]) for place in places for file in _files_under(place)]
    if not files:
        return ""
    stats = [
        (str(file.absolute()), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, _ in files
    ]
    kept = cache_dir / "fingerprints" / _digest(stats)
    # Windows gives no time of the last change that a copy could not have set back, so there they are always read.
    if kept.is_file() and os.name != "nt":
        return kept.read_text()
    digest = _digest([(name, sha256_of(file)) for file, name in files])
    with suppress(OSError):
        write_text(kept, digest)
    return digest


def _digest(values: Any) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
