"""DCP, PRNet and PointNetLK as format 1 stored them, before they followed their authors' code.

Each archive holds a run's `model.ckpt`, its `last.ckpt` after one of four steps, and what that release made of them.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import alignlab
from alignlab.api.models import load_solver
from alignlab.runner.migrations import migrate_settings

STORED = Path(__file__).parent / "stored" / "format_1"
# The stored PRNet is barely trained. After its first iteration all matches lie on one line, so rounding decides the
# final pose. This is the first iteration's, from a machine on which the final pose is the stored one to the bit.
PRNET_FIRST_POSE = [
    [-0.037615, 0.218021, 0.975219, 0.014268],
    [0.801417, 0.589536, -0.100886, -0.452709],
    [-0.596921, 0.777763, -0.196901, 0.101998],
    [0, 0, 0, 1],
]


# Many of its embeddings are equal, and the order in which `topk` gives those is up to the system's C++ library.
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="its keypoints tie")


@pytest.fixture(params=["dcp", pytest.param("prnet", marks=ON_LINUX), "pointnetlk"])
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(STORED / f"{request.param}.zip")
    stored = json.loads(Path("expected.json").read_text())
    return stored | {"pose": PRNET_FIRST_POSE, "iterations": 1, "rmse": None} if request.param == "prnet" else stored


def assert_gives_its_pose(expected, config_dir=None):
    solver = load_solver("model.ckpt", "registration", config_dir)
    if "iterations" in expected:
        solver.network.iterations = expected["iterations"]
    pose = solver.estimate(np.array(expected["source"]), np.array(expected["target"]))
    np.testing.assert_allclose(pose, expected["pose"], atol=1e-5)


def test_a_model_gives_the_pose_that_it_gave(expected):
    assert_gives_its_pose(expected)


def test_so_does_a_users_model_that_inherits_from_it(expected):
    checkpoint = torch.load("model.ckpt")
    choices = checkpoint["alignlab"]["choices"]
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text(f"defaults: [{choices['model']}, _self_]\n")
    choices["model"] = "mine"
    torch.save(checkpoint, "model.ckpt")
    assert_gives_its_pose(expected, "conf")


def test_a_run_that_was_cut_short_goes_on_with_the_loss_that_it_had(expected):
    metrics = alignlab.run(["ckpt=last.ckpt", "trainer=cpu", "trainer.precision=32-true", "output_dir=resumed"])
    np.testing.assert_allclose(pd.read_csv("resumed/curves.csv")["train/loss"].dropna(), expected["losses"], rtol=1e-3)
    assert expected["rmse"] is None or metrics["test/rmse"] == pytest.approx(expected["rmse"], rel=1e-3)


def test_a_users_own_network_that_shares_a_settings_name_is_given_no_baselines_settings():
    settings = {"model.network.edge_widths": [8], "model.network.iterations": 2}
    migrated = migrate_settings({"model": "mine"}, settings, 1)
    assert {key: value for key, value in migrated.items() if key.startswith("model.")} == settings
