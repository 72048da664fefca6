"""The facts that let someone else repeat a run: code, libraries and hardware."""

import json
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path
from typing import Any

import torch

from alignlab.core.files import sha256_of

# Those that compute a part of some result.
_LIBRARIES = (
    *("alignlab", "torch", "pytorch-lightning", "torchmetrics", "hydra-core", "numpy", "scipy", "numba"),
    *("scikit-learn", "scikit-network", "pot", "small_gicp", "libigl", "opencv-python-headless", "pillow"),
    "transformers",
)


def code_and_libraries() -> dict[str, Any]:
    return {"commit": _commit(), "versions": library_versions()}


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _commit() -> str | None:
    """The checkout's commit, marked if it has changes; or the commit that pip installed from."""
    checkout = Path(__file__).parents[2]
    with suppress(OSError, subprocess.CalledProcessError, PackageNotFoundError):
        if (checkout / ".git").exists():
            describe = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(describe, capture_output=True, text=True, check=True).stdout.strip()
        origin = json.loads(distribution("alignlab").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    return None


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.cpu.get_capabilities().get('cpu_name') or platform.machine()} CPU"


def file_record(path: Path) -> dict[str, str]:
    return {"path": str(path), "sha256": sha256_of(path)}
