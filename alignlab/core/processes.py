"""Spreading calls over processes through joblib, so that `joblib.parallel_config` can send them to a cluster.

Its default back end starts workers afresh. A forked worker would hang in lazrs, once the parent had read a LAZ file.
"""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, cast

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import LokyBackend, get_active_backend

from alignlab.core.errors import InputError
from alignlab.core.threads import thread_count

Key = TypeVar("Key")
Result = TypeVar("Result")
Fallback = TypeVar("Fallback")

KILLED = InputError("its process was killed, perhaps for lack of memory")
_AHEAD_PER_PROCESS = 2
_FEWEST_FOR_WORKERS = 8
_SECONDS_BETWEEN_CHECKS = 0.5


def process_count() -> int:
    """One a core; or what `joblib.parallel_config` asks for, which on a cluster is all its workers."""
    backend, asked = get_active_backend()
    return thread_count() if isinstance(backend, LokyBackend) and not asked else max(1, effective_n_jobs(asked or -1))


def processes_worth_starting(items: int) -> int:
    """For so many scans or pairs. With few, workers take longer to start than they save, and threads use the cores."""
    return process_count() if items >= _FEWEST_FOR_WORKERS else 1


def parallel_calls(
    function: Callable[..., Result], arguments: Mapping[Key, tuple[Any, ...]], processes: int
) -> Iterator[tuple[Key, Result]]:
    """Each key with its call's result, as they finish. With one process, the calls are made in this one.

    The calls of a worker that is killed are made again. One that kills its worker even by itself raises an `OSError`.
    """
    for key, result in surviving_calls(function, arguments, processes, KILLED):
        if result is KILLED:
            raise ChildProcessError("a worker process was killed, perhaps for lack of memory, and so was its successor")
        yield key, cast(Result, result)


def surviving_calls(
    function: Callable[..., Result], arguments: Mapping[Key, tuple[Any, ...]], processes: int, if_killed: Fallback
) -> Iterator[tuple[Key, Result | Fallback]]:
    """`parallel_calls`, where a call that kills its process, as by using up the memory, costs only its own result."""
    waiting, suspects = dict(arguments), 0
    while waiting:
        # A dead process takes the others with it, so the calls that may have been running are made again one by one.
        batch = dict([next(iter(waiting.items()))]) if suspects else dict(waiting)
        suspects = max(0, suspects - 1)
        try:
            for key, result in _calls(function, batch, processes):
                del waiting[key]
                yield key, result
        except BrokenProcessPool:
            if len(batch) > 1:
                suspects = _AHEAD_PER_PROCESS * processes
            else:
                (key,) = batch
                del waiting[key]
                yield key, if_killed


def _calls(
    function: Callable[..., Result], arguments: Mapping[Key, tuple[Any, ...]], processes: int
) -> Iterator[tuple[Key, Result]]:
    with _local_workers(processes):
        # Mapped arrays would be read-only, for which Numba compiles every function again.
        parallel = Parallel(
            processes,
            return_as="generator_unordered",
            batch_size=1,
            pre_dispatch=_AHEAD_PER_PROCESS * processes,
            max_nbytes=None,
        )
    yield from parallel(delayed(_keyed)(key, function, given) for key, given in arguments.items())


def _local_workers(processes: int) -> AbstractContextManager[Any]:
    """They share the threads that `OMP_NUM_THREADS` allows, and end with this process. A cluster's are left alone."""
    if not isinstance(get_active_backend()[0], LokyBackend):
        return nullcontext()
    threads = max(1, thread_count() // processes)
    return parallel_config("loky", inner_max_num_threads=threads, initializer=_end_with, initargs=(os.getpid(),))


def _end_with(parent_id: int) -> None:
    """A parent that is killed cannot stop its workers, so each watches for that itself."""

    def watch() -> None:
        # Windows gives an orphan no new parent, and only there does loky pass a handle to wait on.
        if os.name == "nt" and (parent := multiprocessing.parent_process()):
            parent.join()
        else:
            while os.getppid() == parent_id:
                time.sleep(_SECONDS_BETWEEN_CHECKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _keyed(key: Key, function: Callable[..., Result], arguments: tuple[Any, ...]) -> tuple[Key, Result]:
    return key, function(*arguments)
