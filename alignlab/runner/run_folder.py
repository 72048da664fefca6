"""A run's folder: the names of its files, its format version, and reading it back."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from alignlab.core.errors import InputError
from alignlab.core.files import write_text

FORMAT = 1
_LOCK = ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def record_file(self) -> Path:
        return self.path / "run.json"

    @property
    def metrics_file(self) -> Path:
        """Written last, so it marks a finished run."""
        return self.path / "metrics.json"

    @property
    def samples_file(self) -> Path:
        return self.path / "samples.csv"

    @property
    def curves_file(self) -> Path:
        return self.path / "curves.csv"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def model(self) -> Path:
        return self.path / "model.ckpt"

    @property
    def last_checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def finished(self) -> bool:
        return self.metrics_file.exists()

    @property
    def holds_work(self) -> bool:
        """Whether a new run here would overwrite anything but the notes of one that failed at its start."""
        results = [self.metrics_file, self.model, self.last_checkpoint]
        others = [self.config_file, self.samples_file, self.curves_file, self.report]
        with suppress(OSError, InputError):
            self.record()
            return any(file.exists() for file in results)
        return any(file.exists() for file in [*results, *others, self.record_file])

    def config(self) -> dict[str, Any]:
        import yaml

        # Not OmegaConf, which would resolve interpolations in a folder that may be a stranger's.
        return dict(yaml.safe_load(self.config_file.read_text(encoding="utf-8")))

    def record(self) -> dict[str, Any]:
        record = _read_json(self.record_file)
        if record.get("format") != FORMAT:
            raise InputError(f"{self.path} has format {record.get('format')}, and this release reads {FORMAT}")
        return record

    def metrics(self) -> dict[str, float]:
        return _read_json(self.metrics_file)

    def write_record(self, record: dict[str, Any]) -> None:
        write_text(self.record_file, json.dumps({"format": FORMAT, **record}, indent=2, ensure_ascii=False) + "\n")

    def write_metrics(self, metrics: dict[str, float]) -> None:
        write_text(self.metrics_file, json.dumps(metrics, indent=2) + "\n")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes out. The system drops the lock if this one is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"another process is running in {self.path}") from None
        try:
            yield
        finally:
            lock.release()


@contextmanager
def new_folder(name: str) -> Iterator[Path]:
    """A folder under `outputs` that did not exist until now. It goes again if nothing is written to it."""
    stem = Path("outputs").absolute() / f"{datetime.now():%Y%m%d-%H%M%S}-{name}"
    stem.parent.mkdir(exist_ok=True)
    for attempt in count(1):
        folder = stem if attempt == 1 else stem.with_name(f"{stem.name}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        if all(file.name == _LOCK for file in folder.iterdir()):
            shutil.rmtree(folder)


def finished_runs(folder: Path) -> list[RunFolder]:
    runs = [run for file in sorted(folder.rglob("run.json")) if (run := RunFolder(file.parent)).finished]
    if not runs:
        raise InputError(f"there is no finished run under {folder}")
    return runs


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
