"""`python launcher.py REPORT COMMAND...` runs the command and writes what it cost into REPORT.

On Linux a process's peak memory starts from that of its parent. This one stays small, so its child's peak is its own.
"""

import json
import subprocess
import sys
import time
from pathlib import Path


def usage(*, of_children: bool = False) -> tuple[float, float]:
    """The CPU's seconds and the peak memory in bytes, which Windows does not report."""
    if sys.platform == "win32":
        return float("nan"), float("nan")
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN if of_children else resource.RUSAGE_SELF)
    return used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def peak_bytes() -> float:
    return usage()[1]


def main(report: str, *command: str) -> int:
    started = time.perf_counter()
    code = subprocess.call(command)
    seconds = time.perf_counter() - started
    cpu_seconds, peak = usage(of_children=True)
    Path(report).write_text(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_bytes": peak}))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
