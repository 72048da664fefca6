"""Running a job in a process of its own.

Lightning starts further ranks by running the main module again. Were that a sweep or a user's script, every rank
would rerun all of it; so the main module of such a job is `alignlab.runner.worker`, which knows one job only.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from alignlab.core.errors import InputError
from alignlab.core.files import write_text
from alignlab.core.termination import exit_on_termination
from alignlab.runner.job import Job
from alignlab.runner.run_folder import RunFolder

JOB_FILE = "job.json"
ERROR_FILE = "error.json"
ALIVE_FILE = "parent.lock"
_SECONDS_BETWEEN_CHECKS = 0.2


def is_rank_zero(job: Job) -> bool:
    """False in the further processes of one run, whether Lightning, SLURM, torchrun or the user started them."""
    ranks = (os.environ.get(name, "0") for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"))
    return job.processes == 1 or all(rank == "0" for rank in ranks)


def run_in_worker(job: Job, folder: RunFolder, environment: Mapping[str, str] | None = None) -> None:
    # On Windows, a rank that is still ending keeps the lock's file from being deleted.
    with exit_on_termination(), tempfile.TemporaryDirectory(prefix="alignlab-", ignore_cleanup_errors=True) as exchange:
        write_text(Path(exchange, JOB_FILE), json.dumps({"job": asdict(job), "folder": str(folder.path)}))
        # The worker sees the modules that this process sees, in a checkout that is not installed too.
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), **(environment or {})}
        command = [sys.executable, "-P", "-m", "alignlab.runner.worker", exchange]
        # The worker ends once it can take this lock, so it outlives neither Ctrl-C nor kill -9.
        alive = FileLock(Path(exchange, ALIVE_FILE))
        with alive, subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL) as worker:
            try:
                # On Windows, Ctrl-C does not interrupt a wait that has no limit.
                while (code := worker.poll()) is None:
                    with suppress(subprocess.TimeoutExpired):
                        worker.wait(_SECONDS_BETWEEN_CHECKS)
            finally:
                alive.release()
                worker.wait()
        if code == 0:
            return
        if not Path(exchange, ERROR_FILE).exists():
            raise ChildProcessError(f"the job's process ended with code {code}")
        error = json.loads(Path(exchange, ERROR_FILE).read_text())
        raise (InputError if error["bad_input"] else ChildProcessError)(error["message"])
