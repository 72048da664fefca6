import shutil

import numpy as np
import pandas as pd
import pytest

import alignlab
from alignlab.api.models import load_solver
from alignlab.api.scenes import SceneClassifier
from alignlab.core.errors import InputError
from alignlab.datamodules.orl_embedding import OrlDraws
from alignlab.datamodules.procedural_scenes import ProceduralScenes
from alignlab.datamodules.scene13 import Scene13
from alignlab.datamodules.scene_folder import SceneFolder
from alignlab.lightning_modules.scenes import SceneScoring

SMALL = {"model.features.side": 64, "model.descriptors": 2000}


def test_a_runs_model_predicts_and_is_never_scored_on_its_training_images(photos, tmp_path):
    data = ["data=scene_folder", f"data.path={photos}", "data.training_images=2", "budget.scenes.splits=2"]
    settings = [f"{key}={value}" for key, value in SMALL.items()]
    assert alignlab.run([*data, "model=dense", *settings, f"output_dir={tmp_path}/a"])["test/accuracy"] > 0.8
    assert pd.read_csv(tmp_path / "a/samples.csv")["test_images"].tolist() == [9, 9]
    assert "Confusion matrix" in (tmp_path / "a/report.html").read_text(encoding="utf-8")
    assert SceneClassifier.load(tmp_path / "a").predict(photos / "town/0.png").tolist() == ["town"]

    alignlab.run([*data, f"ckpt={tmp_path}/a", "train=false", "seed=1", f"output_dir={tmp_path}/b"])
    trained_on = SceneFolder(photos, training_images=2).training_set()["images"].names
    unseen = set(SceneFolder(photos, training_images=2, seed=1).test_problem(0)["images"].names) - set(trained_on)
    assert len(unseen) < 9
    assert pd.read_csv(tmp_path / "b/samples.csv")["test_images"].tolist() == [len(unseen)]


def test_a_later_split_is_scored_as_a_fresh_model_would_be():
    data = ProceduralScenes(5, training_images=2, splits=2)
    first = load_solver("dense", "scenes", settings=SMALL).fit(**data.training_set())
    weights, problem = first.classifier.weights_.copy(), data.test_problem(1)
    fresh = load_solver("dense", "scenes", settings=SMALL).fit(**problem["training_set"])
    expected = fresh.probabilities(problem["images"]).max(axis=1).mean()
    assert SceneScoring().score(first, problem)["confidence"] == pytest.approx(expected)
    assert np.array_equal(first.classifier.weights_, weights)


def test_repeated_files_count_once_and_disputed_ones_not_at_all(photos):
    shutil.copy(photos / "town/0.png", photos / "town/again.png")
    shutil.copy(photos / "coast/0.png", photos / "forest/misfiled.png")
    problem = SceneFolder(photos, training_images=0.5).test_problem(0)
    digests = problem["images"].digests + problem["training_set"]["images"].digests
    assert len(digests) == len(set(digests)) == 14
    with pytest.raises(InputError, match="coast has 4 distinct images"):
        SceneFolder(photos, training_images=4).test_problem(0)


@pytest.mark.slow
def test_scene13s_protocol(real_data, tmp_path):
    data = Scene13({"data_dir": str(real_data), "cache_dir": str(tmp_path), "download": False}, training_images=100)
    assert data.describe()["images"] == 3859
    first, second = data.test_problem(0), data.test_problem(1)
    training = first["training_set"]
    assert np.unique(training["labels"], return_counts=True)[1].tolist() == [100] * 13
    assert len(set(training["images"].digests + first["images"].digests)) == 1300 + len(first["images"]) == 3840
    assert first["images"].names != second["images"].names


@pytest.mark.slow
def test_embeddings_of_orl_sort_the_faces(real_data, tmp_path):
    problem = OrlDraws({"data_dir": str(real_data), "cache_dir": str(tmp_path), "download": False}).test_problem(0)
    assert np.unique(problem["labels"], return_counts=True)[1].tolist() == [10] * 10
    for model in ("alle", "lle"):
        assert SceneScoring().score(load_solver(model, "scenes"), problem)["accuracy"] > 0.65
    with pytest.raises(InputError, match="model=alle"):
        SceneScoring().score(load_solver("dense", "scenes"), problem)
