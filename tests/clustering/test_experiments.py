"""The datasets' layouts, the protocol, and whole runs."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import loadmat, savemat
from sklearn.datasets import make_blobs

import alignlab
from alignlab.core.errors import InputError, MissingDataError
from alignlab.core.labels import matched_accuracy
from alignlab.datamodules.ar import AR
from alignlab.datamodules.coil20 import COIL20
from alignlab.datamodules.downloads import DataPlaces, Download
from alignlab.datamodules.lit_surfaces import LitSurfaces
from alignlab.datamodules.orl import ORL
from alignlab.datamodules.yaleb import YALEB

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 6, 6), dtype=np.uint8)


@pytest.fixture
def places(tmp_path):
    return DataPlaces(str(tmp_path / "data"), str(tmp_path / "cache"), download=False)


def write_images(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(IMAGES[number % 4]).save(folder / name, "PPM")


def write_mat(path):
    path.parent.mkdir(parents=True)
    savemat(path, {"fea": IMAGES.reshape(4, -1, order="F"), "gnd": [[1], [1], [3], [3]]})


@pytest.mark.parametrize(
    ("dataset", "names", "strays"),
    [
        (ORL, ["att/s2/9.pgm", "att/s2/10.pgm", "att/s10/1.pgm", "att/s10/2.pgm"], ["copy/s2/9.pgm"]),
        (COIL20, ["obj2__9.png", "obj2__10.png", "obj10__0.png", "obj10__1.png"], ["preview.png"]),
        (AR, ["M-001-01.bmp", "M-001-02.bmp", "W-001-01.bmp", "W-001-02.bmp"], []),
        (
            YALEB,
            [f"CroppedYale/yaleB{who}/yaleB{who}_P00A+005E{up}.pgm" for who in (13, 15) for up in ("+10", "-10")],
            ["yaleB13_P00_Ambient.pgm", "yaleB13_P00A+110E+15.pgm.bad"],
        ),
    ],
    ids=["orl", "coil20", "ar", "yaleb"],
)
def test_the_official_layouts_are_read_in_order(tmp_path, places, dataset, names, strays):
    write_images(tmp_path / "data" / dataset.name, names + strays)
    read = dataset.locate(places).read()
    assert (read.names, read.labels.tolist()) == (names, [0, 0, 1, 1])
    np.testing.assert_allclose(read.images, IMAGES / 255, atol=1e-6)


def test_a_matlab_file_comes_first_and_is_read_upright(tmp_path, places):
    write_mat(tmp_path / "data/orl/ORL_32x32.mat")
    write_images(tmp_path / "data/orl", ["s1/1.pgm"])
    read = ORL.locate(places).read()
    np.testing.assert_allclose(read.images, IMAGES / 255, atol=1e-6)
    assert read.labels.tolist() == [0, 0, 1, 1]
    assert ORL.locate(places, "images").read((3, 2)).images.shape == (1, 3, 2)


def test_a_missing_or_wrong_copy_is_named(tmp_path, places):
    with pytest.raises(MissingDataError, match=r"put the images M-001-01\.bmp"):
        AR.locate(places)
    savemat(tmp_path / "other.mat", {"x": IMAGES})
    with pytest.raises(InputError, match="must hold `fea`"):
        ORL.locate(replace(places, root=str(tmp_path / "other.mat"))).read()


def test_a_matlab_file_is_downloaded_once(tmp_path, places, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_mat(served := tmp_path / "served/YaleB_32x32.mat")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        checksum = f"sha256:{hashlib.sha256(served.read_bytes()).hexdigest()}"
        download = Download(f"http://127.0.0.1:{server.server_port}/{served.name}", checksum)
        copy = replace(YALEB, mat_downloads=[download], image_downloads=[]).locate(replace(places, download=True))
        server.shutdown()
    assert copy == YALEB.locate(places)
    assert len(copy.read().images) == 4


def test_subsets_are_shuffled_repeatable_and_within_the_budget():
    data = LitSurfaces(classes=[3, 8, 50], subsets=2, samples_per_class=5)
    first, second, whole = map(data.test_problem, range(data.test_size()))
    assert [len(set(problem["labels"])) for problem in (first, second, whole)] == [3, 3, 8]
    assert set(first["labels"]) != set(second["labels"])
    assert np.bincount(whole["labels"]).tolist() == [5] * 8
    assert np.count_nonzero(np.diff(whole["labels"])) > 20
    np.testing.assert_array_equal(data.test_problem(1)["samples"], second["samples"])
    with pytest.raises(InputError, match="1 or more"):
        LitSurfaces(classes=[0])


def test_the_splits_share_no_class():
    def drawn(split):
        data = LitSurfaces(classes=2, subsets=20, samples_per_class=2, split=split)
        return {label for number in range(data.test_size()) for label in data.test_problem(number)["labels"]}

    assert (drawn("validation"), drawn("test"), drawn("all")) == ({2, 5}, {0, 1, 3, 4, 6, 7}, set(range(8)))
    with pytest.raises(InputError, match="did you mean 'validation'"):
        drawn("valdation")


def test_a_set_of_few_classes_cannot_be_split(tmp_path):
    write_mat(tmp_path / "orl/ORL_32x32.mat")
    data = alignlab.build(["experiment=orl_clustering", f"data.places.root={tmp_path}/orl", "data.split=test"])[1]
    with pytest.raises(InputError, match="needs 6 classes or more, and this set has 2"):
        data.test_size()


def test_the_demo_is_scored_and_reported(tmp_path):
    metrics = alignlab.run(["experiment=demo_clustering", "model=lcass", "budget=quick", f"output_dir={tmp_path}/run"])
    assert min(metrics[f"test/{name}"] for name in ("accuracy", "nmi", "ari")) > 0.95
    assert pd.read_csv(tmp_path / "run/samples.csv")["classes"].tolist() == [5, 5, 8]
    report = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert "Affinity matrix" in report
    assert report.count("data:image/svg") == 2


def test_any_clusterer_is_scored_on_each_table(tmp_path):
    for name, count in (("two", 2), ("three", 3)):
        rows, truth = make_blobs(60, 4, centers=count, random_state=1)
        np.savez(tmp_path / f"{name}.npz", x=rows, labels=np.array(list("abc"))[truth])
    overrides = [f"data.places.root={tmp_path}", "budget=quick", f"output_dir={tmp_path}/run"]
    assert alignlab.run(["experiment=tables_clustering", *overrides])["test/ari"] == 1
    scored = pd.read_csv(tmp_path / "run/samples.csv")
    assert scored[["set", "clusters"]].to_numpy().tolist() == [["three", 3], ["two", 2]]
    assert "By table" in (tmp_path / "run/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("features", "shape"), [("pixels", (4, 6, 6)), ("dinov2", (4, 160))])
def test_photos_are_classed_by_their_folders(tmp_path, tiny_dinov2, features, shape):
    write_images(tmp_path / "photos", ["sea/1.pgm", "sea/2.pgm", "town/1.pgm", "town/2.pgm"])
    overrides = [f"data.places.root={tmp_path}/photos", f"data.features={features}"]
    problem = alignlab.build(["experiment=photos_clustering", *overrides])[1].test_problem(0)
    assert (problem["samples"].shape, sorted(problem["labels"])) == (shape, [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("dataset", "classes", "least"),
    [(ORL, 40, 0.87), (COIL20, 6, 0.99), (YALEB, 8, 0.975)],
    ids=["orl", "coil", "yale"],
)
@pytest.mark.slow
def test_auto_meets_its_targets_on_the_matlab_files(real_data, places, dataset, classes, least):
    stored = loadmat(dataset.locate(replace(places, data_dir=str(real_data)), "mat").path)
    kept = (truth := stored["gnd"].ravel()) <= classes
    assert matched_accuracy(truth[kept], alignlab.cluster(stored["fea"][kept], classes)) >= least
