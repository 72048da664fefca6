import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from alignlab.cli import main
from alignlab.io.class_folders import find_classes
from tests.systems import native

SMALL = ["--set", "features.side=64", "--set", "descriptors=2000"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(photos, capsys):
    assert main(["scenes", "fit", "photos", "-o", "dense", *SMALL]) == 0
    assert "15 images of 3 classes\nheld-out accuracy: 100.0%" in capsys.readouterr().out
    return "dense"


def test_labels_on_screen(model, capsys):
    assert main(["scenes", "predict", model, "photos/town/1.png", "photos/coast"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [line[0] for line in lines] == ["town"] + ["coast"] * 5
    assert lines[0][2] == native("photos/town/1.png")
    assert 50 < float(lines[0][1].rstrip("%")) <= 100


def test_noise_is_unknown_unless_a_class_is_demanded(model, capsys):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)).save("noise.png")
    assert main(["scenes", "predict", model, "noise.png"]) == 0
    assert capsys.readouterr().out.split() == ["unknown", "100.0%", "noise.png"]
    assert main(["scenes", "predict", model, "noise.png", "--no-unknown", "-o", "labels.csv"]) == 0
    assert pd.read_csv("labels.csv").iloc[0, 3:].sum() == pytest.approx(1, abs=1e-5)
    assert list(pd.read_csv("labels.csv"))[3:] == ["p_coast", "p_forest", "p_town"]


def test_the_page_shows_a_misfiled_image_and_keeps_an_older_page(photos, tmp_path):
    (photos / "town/0.png").rename(photos / "coast/9.png")
    (tmp_path / "rooms.html").write_text("mine")
    assert main(["scenes", "fit", "photos", "-o", "rooms.ckpt", *SMALL]) == 0
    page = (tmp_path / "rooms.html").read_text(encoding="utf-8")
    assert re.search(r"coast</th><td[^>]*>83.3%", page)
    assert re.search(r"coast as town.*<figcaption>9.png<", page, re.DOTALL)
    assert (tmp_path / "rooms.1.html").read_text(encoding="utf-8") == "mine"


def test_a_table_keeps_a_row_for_an_unreadable_file(model, photos, caplog):
    (photos / "coast/broken.jpg").write_text("not an image")
    shutil.copy(photos / "town/0.png", "=1+1.png")
    assert main(["scenes", "predict", model, "photos/coast", "=1+1.png", "-o", "labels.csv"]) == 3
    assert "broken.jpg" in caplog.text
    table = pd.read_csv("labels.csv")
    assert list(table) == ["image", "label", "probability", "p_coast", "p_forest", "p_town", "p_unknown"]
    assert table["label"].fillna("").tolist() == ["coast"] * 5 + ["", "town"]
    assert table["image"].iloc[-1] == "'=1+1.png"
    assert table.dropna().filter(like="p_").sum(axis=1).tolist() == pytest.approx([1] * 6, abs=1e-5)


@pytest.mark.skipif(os.uname().sysname != "Linux" if hasattr(os, "uname") else True, reason="names must be any bytes")
def test_names_that_are_not_text(model, photos, capsys):
    shutil.copy(photos / "town/0.png", name := os.fsdecode(b"caf\xe9\n.png"))
    assert main(["scenes", "predict", model, name, "-o", "labels.csv"]) == 0
    assert pd.read_csv("labels.csv")["image"].tolist() == [r"caf\udce9\n.png"]


def test_bad_input_gets_one_line_and_overwrites_nothing(model, photos, capsys):
    before = {path: path.read_bytes() for path in photos.parent.rglob("*") if path.is_file()}
    for words, cause in (
        ("fit photos/town -o new", "two or more subfolders"),
        ("fit absent -o new", "absent"),
        ("fit photos -o photos/town/0.png", "name of an image"),
        ("fit photos -o photos", "is a folder"),
        ("fit photos -o new --report photos/town/0.png", "name of an image"),
        ("fit photos -o new --set components=0", "components must be"),
        ("fit photos -o new --set components", "KEY=VALUE"),
        ("predict dense photos -o dense", "would overwrite"),
        ("predict photos/town/0.png photos", "not a checkpoint"),
        ("predict absent photos", "absent"),
        ("predict dense absent.png", "absent.png"),
    ):
        assert main(["scenes", *words.split()]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
    assert before == {path: path.read_bytes() for path in photos.parent.rglob("*") if path.is_file()}


def test_classes_are_the_top_folders_of_a_folder_or_an_archive(photos, caplog):
    (photos / "town/night").mkdir()
    (photos / "town/0.png").rename(photos / "town/night/0.png")
    (photos / "empty").mkdir()
    shutil.copy(photos / "town/1.png", photos / "loose.png")
    for place in (photos, shutil.make_archive("photos", "zip", ".", "photos")):
        assert find_classes(place)[1] == ["coast"] * 5 + ["forest"] * 5 + ["town"] * 5
    assert "empty holds no images" in caplog.text
    assert caplog.text.count("in no class's subfolder") == 2


def test_train_and_test_are_not_taken_for_classes(photos):
    for part in ("train", "test"):
        shutil.copytree(photos, f"dataset/{part}")
    with pytest.raises(ValueError, match="parts of a dataset"):
        find_classes("dataset")
