"""The time and peak memory of a function call or of a whole command."""

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar

from benchmarks.harness import launcher

Value = TypeVar("Value")

_MEGABYTE = 2**20
_CALL = "import sys; from benchmarks.harness.costs import _call; _call(sys.argv[1])"


@dataclass(frozen=True)
class Timing(Generic[Value]):
    """What some work gave, its time on the clock, and its CPU time over all threads."""

    value: Value
    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class ProcessCost(Timing[Value]):
    """The same for a process from start to exit, with the peak resident memory of it or of its largest child."""

    peak_bytes: float

    @property
    def peak_megabytes(self) -> float:
        return self.peak_bytes / _MEGABYTE

    @property
    def peak_gigabytes(self) -> float:
        return self.peak_bytes / 1e9


def timed(function: Callable[..., Value], *arguments: Any, **keywords: Any) -> Timing[Value]:
    started, cpu_started = time.perf_counter(), time.process_time()
    value = function(*arguments, **keywords)
    return Timing(value, time.perf_counter() - started, time.process_time() - cpu_started)


def peak_megabytes() -> float:
    """This process's peak so far. Use it under `in_fresh_process`, where no earlier work has raised it."""
    return launcher.peak_bytes() / _MEGABYTE


def run_command(
    words: Sequence[object], variables: Mapping[str, object] | None = None, exit_codes: Collection[int] = (0,)
) -> ProcessCost[subprocess.CompletedProcess[str]]:
    """Run a command with further environment variables. The value holds its `stdout` and `stderr`."""
    command = [str(word) for word in words]
    added = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), **(variables or {})}
    environment = os.environ | {name: str(value) for name, value in added.items()}
    with TemporaryDirectory() as folder:
        report = Path(folder, "costs.json")
        launch = [sys.executable, "-I", "-S", launcher.__file__, str(report), *command]
        process = subprocess.run(launch, env=environment, capture_output=True, text=True)
        if process.returncode not in exit_codes or not report.exists():
            raise ChildProcessError(f"{' '.join(command)} ended with code {process.returncode}:\n{process.stderr}")
        return ProcessCost(process, **json.loads(report.read_text()))


def run_alignlab(
    words: Sequence[object], variables: Mapping[str, object] | None = None, exit_codes: Collection[int] = (0,)
) -> ProcessCost[subprocess.CompletedProcess[str]]:
    return run_command([sys.executable, "-m", "alignlab", *words], variables, exit_codes)


def in_fresh_process(function: Callable[..., Value], *arguments: Any) -> ProcessCost[Value]:
    """Call a module's top-level function in a new interpreter. The costs include importing that module."""
    # Under `python -m`, the module is called `__main__`, and only its spec has the name to import it by.
    spec = sys.modules[function.__module__].__spec__
    with TemporaryDirectory() as folder:
        exchange = Path(folder, "call.pickle")
        exchange.write_bytes(pickle.dumps((spec.name if spec else function.__module__, function.__name__, arguments)))
        cost = run_command([sys.executable, "-c", _CALL, exchange])
        return ProcessCost(pickle.loads(exchange.read_bytes()), cost.seconds, cost.cpu_seconds, cost.peak_bytes)


def _call(exchange: str) -> None:
    module, name, arguments = pickle.loads(Path(exchange).read_bytes())
    Path(exchange).write_bytes(pickle.dumps(getattr(import_module(module), name)(*arguments)))
