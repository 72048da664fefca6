"""What earlier releases wrote must open. The files under `stored/` are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import alignlab
from alignlab.cli import main
from alignlab.core.poses import apply_pose, make_pose
from alignlab.datamodules.procedural_scenes import draw_scene
from alignlab.datamodules.procedural_shapes import procedural_shape

STORED = Path(__file__).parent / "stored" / "format_1"
STORED_2 = STORED.with_name("format_2")
STORED_3 = STORED.with_name("format_3")
STORED_4 = STORED.with_name("format_4")


@pytest.fixture(params=[STORED, STORED_2, STORED_3, STORED_4], ids=lambda folder: folder.name)
def run(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(request.param / "run", tmp_path / "runs" / "old"))


def test_a_networks_checkpoint_scores_as_it_did(run):
    stored = json.loads((run / "metrics.json").read_text())
    again = alignlab.run([f"ckpt={run}", "train=false", "trainer=cpu"])
    assert again["test/rmse"] == pytest.approx(stored["test/rmse"], rel=1e-3)
    shape, pose = procedural_shape(0, 200), make_pose(np.eye(3)[[1, 2, 0]], np.array([0.3, -0.2, 0.5]))
    found = alignlab.register(shape, apply_pose(pose, shape), method=run, refine=False)
    np.testing.assert_allclose(found.transform, pose, atol=1e-3)


@pytest.mark.parametrize("run", [STORED], indirect=True)
def test_a_run_that_was_cut_short_ends_in_its_own_folder(run):
    stored = json.loads((run / "metrics.json").read_text())
    for name in ("metrics.json", "model.ckpt"):
        (run / name).unlink()
    assert alignlab.run([f"ckpt={run}", "trainer=cpu"])["test/rmse"] == pytest.approx(stored["test/rmse"], rel=1e-3)
    assert (run / "metrics.json").exists()


@pytest.mark.parametrize("run", [STORED_2], indirect=True)
def test_training_goes_on_with_its_optimiser_schedule_and_callback(run):
    """Its `last.ckpt` was kept from the fourth step. Early stopping ended the run after six of nine."""
    stored = pd.read_csv(run / "curves.csv")
    for name in ("metrics.json", "model.ckpt", "curves.csv"):
        (run / name).unlink()
    alignlab.run([f"ckpt={run}", "trainer=cpu", "trainer.precision=32-true"])
    assert len(stored) == 6
    pd.testing.assert_frame_equal(pd.read_csv(run / "curves.csv"), stored, rtol=1e-2)
    assert (run / "metrics.json").exists()


@pytest.mark.parametrize("run", [STORED, STORED_2], indirect=True)
def test_a_run_folder_is_compared_with_a_new_run_of_another_task(run):
    alignlab.run(["experiment=demo_clustering", "model=lsr", "budget=smoke", "output_dir=runs/new"])
    assert main(["report", "runs"]) == 0
    table = pd.read_csv("runs/comparison.csv", index_col="model")
    assert table.loc["ma_ce", "test/rmse"] == pytest.approx(json.loads((run / "metrics.json").read_text())["test/rmse"])
    assert table["test/accuracy"].notna().to_dict() == {"lsr": True, "ma_ce": False}
    page = Path("runs/comparison.html").read_text(encoding="utf-8")
    assert page.index("<h2>Clustering") < page.index("<h2>Registration")


@pytest.mark.parametrize(("preset", "of_coast"), [("dense", [0.9095, 0.0662]), ("paper", [0.9156, 0.0535])])
def test_a_scene_model_gives_the_probabilities_that_it_gave(preset, of_coast):
    classifier = alignlab.SceneClassifier.load(STORED / f"scenes_{preset}.ckpt")
    images = [draw_scene(kind, 9) for kind in ("coast", "forest")]
    assert classifier.predict(images).tolist() == ["coast", "forest"]
    np.testing.assert_allclose(classifier.predict_proba(images)[:, 0], of_coast, atol=0.02)
    np.testing.assert_allclose(classifier.predict_proba([*images, np.zeros((64, 64))]).sum(axis=1), 1)


def test_a_clustering_model_labels_new_rows_as_it_did():
    rows = pd.DataFrame({"a": [0.2, 9.5, 0.3], "b": [9.0, 0.4, -0.1], "town": ["Ulm", "Linz", "Ulm"]})
    model = alignlab.load_model(STORED_3 / "clusters.ckpt")
    assert model.predict(rows).tolist() == [2, 1, 0]
    # It names settings that have since been retired.
    assert model.set_params(n_clusters=2).fit_predict([[0], [1], [20], [21]]).tolist() == [0, 0, 1, 1]
