"""`python launcher.py REPORT COMMAND...` runs the command and writes what it cost into REPORT.

On Linux a process's peak memory starts from that of its parent. This one stays small, so its child's peak is its own.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path


def peak_bytes(who: int = resource.RUSAGE_SELF) -> int:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(report: str, *command: str) -> int:
    started = time.perf_counter()
    code = subprocess.call(command)
    seconds = time.perf_counter() - started
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    costs = {"cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_bytes": peak_bytes(resource.RUSAGE_CHILDREN)}
    Path(report).write_text(json.dumps({"seconds": seconds, **costs}))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
