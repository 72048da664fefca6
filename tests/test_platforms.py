"""What Windows and macOS need, as far as any system can check it."""

import os
import subprocess
import sys

import numpy as np
import yaml
from packaging.requirements import Requirement

from tests.doc_pages import ROOT, fenced


def test_a_name_that_the_outputs_code_page_lacks_is_escaped(tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.random.default_rng(0).normal(size=(30, 3)), delimiter=",")
    command = [sys.executable, "-m", "alignlab", "cluster", "rows.csv", "-k", "2", "-o", "é 点.csv"]
    variables = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output(command, cwd=tmp_path, env=variables, encoding="cp1252")
    assert "é \\u70b9.csv" in printed
    assert (tmp_path / "é 点.csv").exists()


def test_the_workflow_runs_the_readmes_commands_on_three_systems():
    job = yaml.safe_load((ROOT / ".github/workflows/tests.yml").read_text(encoding="utf-8"))["jobs"]["quick"]
    script = "\n".join(step.get("run", "") for step in job["steps"])
    set_up = fenced((ROOT / "README.md").read_text(encoding="utf-8"), "sh")[0].strip().splitlines()
    systems = job["strategy"]["matrix"]["include"]
    assert {system["os"].partition("-")[0] for system in systems} == {"ubuntu", "macos", "windows"}
    for system in systems:
        lines = script.replace("${{ matrix.activate }}", system["activate"]).splitlines()
        for line in set_up:
            usual, _, on_windows = line.partition("# on Windows:")
            assert (on_windows if on_windows and "windows" in system["os"] else usual).strip() in lines


def test_each_system_gets_one_pin_of_every_requirement():
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    for system in ("linux", "darwin", "win32"):
        names = [pin.name for pin in pins if not pin.marker or pin.marker.evaluate({"sys_platform": system})]
        assert sorted(names) == sorted({pin.name for pin in pins})
