"""`alignlab cluster` and `alignlab.cluster`, on files as users have them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image
from scipy.io import savemat
from sklearn.datasets import make_blobs

import alignlab
from alignlab.cli import main
from alignlab.core.labels import matched_accuracy

ROWS, BLOBS = make_blobs(60, 4, centers=3, random_state=1)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photos(surfaces):
    """A folder of mixed sizes and formats, with stray and damaged files. Gives the class of each image by name."""
    Path("photos/more").mkdir(parents=True)
    classes = {}
    for number, (pixels, label) in enumerate(zip(*surfaces, strict=True)):
        name = ["{}.png", "more/{}.JPG", "{} é.bmp"][number % 3].format(number)
        image = Image.fromarray(np.uint8(255 * pixels)).resize([48 + 16 * (number % 2)] * 2).convert("RGB")
        exif = Image.Exif()
        if name.endswith("JPG"):
            image, exif[ExifTags.Base.Orientation] = image.rotate(90), 6
        image.save(f"photos/{name}", exif=exif, quality=95)
        classes[name] = label
    Path("photos/notes.txt").write_text("stray")
    Path("photos/broken.png").write_text("not an image")
    return classes


@pytest.mark.parametrize("zipped", [False, True])
def test_images_are_labelled_by_file_name(photos, capsys, zipped):
    assert main(["cluster", shutil.make_archive("photos", "zip", "photos") if zipped else "photos", "-k", "3"]) == 0
    table = pd.read_csv("photos.clusters.csv")
    assert sorted(table["file"]) == sorted(photos)
    assert matched_accuracy(table["file"].map(photos), table["cluster"]) == 1
    assert "data:image/jpeg" in Path("photos.clusters.sheet.html").read_text(encoding="utf-8")
    printed = capsys.readouterr()
    assert "broken.png" in printed.err
    assert "estimated" not in printed.out


def test_a_spreadsheets_ids_are_kept_and_the_count_is_estimated(capsys):
    ids = ["<b>x</b>", *(f"{number:04}" for number in range(1, 60))]
    table = pd.DataFrame(ROWS, columns=list("abcd")).assign(id=ids)
    table.to_csv("table.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    assert main(["cluster", "table.csv", "-o", "out/labels.csv"]) == 0
    written = pd.read_csv("out/labels.csv", dtype={"id": str})
    assert written["id"].tolist() == ids
    assert matched_accuracy(BLOBS, written["cluster"]) == 1
    assert "clusters: 3 (estimated" in capsys.readouterr().out


def test_a_matlab_file_of_flattened_images_gets_thumbnails(surfaces):
    images, truth = surfaces
    savemat("faces.mat", {"fea": np.uint8(255 * images).reshape(len(images), -1, order="F"), "gnd": truth[:, None]})
    labels = alignlab.cluster("faces.mat", 3, output="labels.csv")
    assert matched_accuracy(truth, labels) == 1
    assert pd.read_csv("labels.csv")[["row", "cluster"]].to_numpy().tolist() == [*map(list, enumerate(labels))]
    assert "data:image/jpeg" in Path("labels.sheet.html").read_text(encoding="utf-8")


def test_the_function_takes_a_method_and_writes_nothing_unasked(surfaces):
    assert matched_accuracy(surfaces[1], alignlab.cluster(surfaces[0], 3, method="lcass")) == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table.csv -k 61", "only 60 samples"),
        ("table.csv -k 0", "whole number of 1 or more"),
        ("table.csv --seed -1", "seed"),
        ("table.csv -o table.csv", "would overwrite the input"),
        ("table.csv -o labels.png", "must end in .csv"),
        ("table.csv --method icp", "not for clustering"),
        ("infinite.npy", "infinite value"),
        ("absent.csv", "no file or folder"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(capsys, words, message):
    np.savetxt("table.csv", ROWS, delimiter=",")
    np.save("infinite.npy", np.where(ROWS > 0, np.inf, ROWS))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["cluster", *words.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.fixture
def survey():
    """Classes that show in the numbers, beside a counter, empty cells and categories that mean nothing."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(ROWS * [1, 10, 100, 1000], columns=list("abcd")).mask(random.random(ROWS.shape) < 0.05)
    table = table.assign(No=range(1, 61), sex=random.choice(["f", "m"], 60), town=random.choice(list("uvwxyz"), 60))
    table.assign(kind=BLOBS - 1).to_csv("survey.csv", index=False)


def test_a_run_says_what_it_read_and_scores_against_the_labels(survey, capsys):
    assert main(["cluster", "survey.csv", "-k", "3", "--labels", "kind"]) == 0
    printed = capsys.readouterr()
    assert "read: 60 rows; 6 columns measured: 'a', 'b', 'c', 'd', 'sex', 'town'; id: 'No'" in printed.out
    assert "agreement: accuracy 1.000, NMI 1.000, ARI 1.000" in printed.out
    assert "encoded the categories of 'sex', 'town'" in printed.err
    written = pd.read_csv("survey.clusters.csv")
    assert list(written) == ["id", "cluster", "confidence", "kind"]
    assert written["kind"].tolist() == list(BLOBS - 1)


def test_the_function_takes_the_same_options_and_says_the_same(survey, caplog):
    with pytest.warns(UserWarning, match="filled") as caught, caplog.at_level("INFO", "alignlab.api"):
        alignlab.cluster("survey.csv", 3, columns=["a", "b"], labels="kind")
    assert [warning.filename for warning in caught] == [__file__]
    assert "read: 60 rows; 2 columns measured" in caplog.text
    assert "agreement: accuracy" in caplog.text


@pytest.mark.filterwarnings("error")
def test_rows_that_are_taken_as_they_are_get_no_warning(tmp_path):
    pd.DataFrame(ROWS).add_prefix("m").to_csv(tmp_path / "plain.csv")
    assert len(alignlab.cluster(tmp_path / "plain.csv", 3)) == len(ROWS)
    assert alignlab.cluster(pd.DataFrame(ROWS), 3).tolist() == alignlab.cluster(ROWS.T, 3, transpose=True).tolist()
