"""Commands in processes of their own, forked from a server that has paid for the imports once.

Forking the test process itself would hang wherever an earlier test had started OpenMP's threads.
"""

import io
import multiprocessing
import os
import signal
import sys
import threading
from pathlib import Path

import pytest

from alignlab.cli import main

_PRELOADED = ["alignlab.runner.execution", "alignlab.api.scenes", "alignlab.api.clustering", "alignlab.api.alignment"]


def start(words, *preparations):
    """Starts a command after calling each (function, arguments...). The result waits for its exit code and errors."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(list(words), preparations, dict(os.environ), writer))
    process.start()
    writer.close()

    def finish():
        deadline = threading.Timer(300, process.kill)
        deadline.start()
        with reader, open(reader.fileno(), closefd=False) as pipe:
            errors = pipe.read()
        process.join()
        deadline.cancel()
        return process.exitcode, errors

    return finish


def _child(words, preparations, variables, writer):
    os.environ.clear()
    os.environ.update(variables)
    sys.stdout, sys.stderr = io.StringIO(), os.fdopen(writer.fileno(), "w", closefd=False)
    # A lazy import must not be the write that is cut short.
    sys.dont_write_bytecode = True
    for function, *arguments in preparations:
        function(*arguments)
    sys.exit(main(words))


def limit_files(size, kill):
    """The first write that takes a file past `size` kills the process there, as kill -9 would, or else fails."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if kill else signal.SIG_IGN)


def limit_memory(size):
    import resource

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + size, in_use + size))


def use_mirrors(downloads):
    from alignlab.datamodules import modelnet

    modelnet.DOWNLOADS = downloads
