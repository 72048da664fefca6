"""Putting new samples in fitted clusters, storing those, and writing results back beside the user's data."""

from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.model_selection import GridSearchCV

import alignlab
from alignlab.api.models import load_solver
from alignlab.cli import main
from alignlab.core.labels import matched_accuracy
from alignlab.core.settings import with_overrides
from alignlab.io.anndata import read_h5ad
from alignlab.runner.configs import Configs
from alignlab.solvers.alignment.auto.settings import Settings as AlignmentSettings
from alignlab.solvers.clustering import AutoClustering
from alignlab.solvers.clustering.auto.settings import Settings

ROWS, BLOBS = make_blobs(90, 4, centers=3, random_state=1)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    towns = np.random.default_rng(0).choice(["=1+1", "Ulm"], 90)
    frame = pd.DataFrame(ROWS.round(2), columns=list("abcd")).assign(town=towns, id=[f"{n:03}" for n in range(90)])
    frame.loc[[3, 70], "b"] = np.nan
    return frame


@pytest.mark.parametrize("kind", ["blobs", "sparse", "subspaces", "images", "one cluster"])
def test_a_saved_model_labels_old_samples_as_before_and_new_ones_by_their_class(kind, subspaces, surfaces):
    rates = np.where(np.arange(300) % 3 == BLOBS[:, None], 0.6, 0.05)
    samples, truth = {
        "blobs": (ROWS, BLOBS),
        "sparse": (sparse.csr_array(np.random.default_rng(0).poisson(rates)), BLOBS),
        "subspaces": subspaces(3, 2, 3, each=100, noise=0.001),
        "images": surfaces,
        "one cluster": (ROWS, 0 * BLOBS),
    }[kind]
    fitted = AutoClustering(len(set(truth))).fit(samples[12:])
    alignlab.save_model(fitted, "m.ckpt")
    labels = alignlab.load_model("m.ckpt").predict(samples)
    assert labels[12:].tolist() == fitted.labels_.tolist()
    assert matched_accuracy(truth, labels) > 0.98


def test_the_estimator_reads_a_frame_as_the_function_does_and_new_columns_by_name(table):
    fitted = AutoClustering(3).fit(table[:60])
    assert fitted.labels_.tolist() == alignlab.cluster(table[:60], 3).tolist()
    assert matched_accuracy(BLOBS, fitted.predict(table[["town", "d", "c", "b", "a"]])) == 1
    assert matched_accuracy(BLOBS, fitted.predict(table.rename(columns=str.upper))) == 1
    with pytest.raises(ValueError, match="no column 'c'"):
        fitted.predict(table.drop(columns="c"))


def test_a_grid_search_finds_the_count(table):
    assert GridSearchCV(AutoClustering(), {"n_clusters": [3, 6]}, cv=2).fit(table).best_params_ == {"n_clusters": 3}


def test_the_command_stores_a_model_and_applies_it(table, capsys):
    table.assign(kind=BLOBS)[:60].to_csv("old.csv", index=False)
    table[59:61].to_csv("new.csv", index=False, sep=";")
    assert main(["cluster", "old.csv", "-k", "3", "--labels", "kind", "--save-model", "m.ckpt"]) == 0
    assert main(["cluster", "new.csv", "--model", "m.ckpt"]) == 0
    old, new = (pd.read_csv(f"{name}.clusters.csv", dtype={"id": str}) for name in ("old", "new"))
    assert new["id"].tolist() == ["059", "060"]
    assert new["cluster"].tolist() == [old["cluster"][BLOBS[:60] == kind].iloc[0] for kind in BLOBS[59:61]]
    Path("cut.ckpt").write_bytes(Path("m.ckpt").read_bytes()[:-40])
    for words, message in {
        "--model cut.ckpt": "cut short",
        "--model m.ckpt -k 2": "takes no count",
        "--model m.ckpt --annotate new.csv": "would overwrite the input",
        "--method lsr --save-model other.ckpt": "only auto",
        "--layer counts": "only AnnData",
    }.items():
        capsys.readouterr()
        assert main(["cluster", "new.csv", *words.split()]) == 1
        assert message in capsys.readouterr().err


def test_a_model_of_a_later_format_is_refused():
    with pytest.raises(ValueError, match="format 2"):
        AutoClustering().load_state_dict(AutoClustering(1).fit(ROWS).state_dict() | {"format": 2})


def test_the_users_own_columns_come_back_as_they_were(table):
    table.assign(cluster="mine").to_csv("t.csv", index=False)
    labels = alignlab.cluster("t.csv", 3, ignore="cluster", annotate="copy.csv")
    own, copy = (pd.read_csv(name, dtype=str) for name in ("t.csv", "copy.csv"))
    pd.testing.assert_frame_equal(copy[list(own)], own.replace("=1+1", "'=1+1"))
    assert copy["cluster_2"].astype(int).tolist() == labels.tolist()
    alignlab.cluster(table, 3, annotate="copy.xlsx")
    names, *rows = CalamineWorkbook.from_path("copy.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert names == [*table, "cluster", "confidence"]
    assert [row[:-1] for row in rows] == table.astype(object).fillna("").assign(cluster=labels).to_numpy().tolist()


def test_anndata_is_read_from_a_layer_or_an_embedding_and_gets_the_results():
    noise, cells = np.random.default_rng(0).normal(size=ROWS.shape), [f"c{n}" for n in range(90)]
    with h5py.File("t.h5ad", "w") as file:
        file.update({"X": noise, "layers/good": ROWS, "obsm/X_pca": ROWS[:, :3], "obs/_index": cells})
        file["obs"].attrs["_index"] = "_index"
    assert matched_accuracy(BLOBS, labels := alignlab.cluster("t.h5ad", 3, layer="good", annotate="c.h5ad")) == 1
    copy = read_h5ad(Path("c.h5ad"), embedding="X_cluster")
    assert (copy.values.shape, copy.annotations["cluster"].tolist()) == ((90, 4), list(map(str, labels)))
    with pytest.raises(ValueError, match="did you mean 'X_pca'"):
        alignlab.cluster("t.h5ad", embedding="pca")

    frames = {"obs": pd.DataFrame(index=cells), "var": pd.DataFrame(index=list("abcd"))}
    data = SimpleNamespace(X=noise, obsm={"X_pca": ROWS}, **frames)
    alignlab.cluster(data, 3, embedding="X_pca", key_added="group")
    assert matched_accuracy(BLOBS, data.obs["group"].astype(int)) == 1
    options = {"method": "cca", "embedding": "X_pca", "key_added": "pair", "annotate": True, "output": "out"}
    result = alignlab.align(data, "t.h5ad", [(n, n) for n in range(9)], **options)
    matches = [cells[row] for row in result.matches]
    assert data.obs["pair"].tolist() == pd.read_csv("out/x_annotated.csv")["match"].tolist() == matches
    np.testing.assert_array_equal(
        read_h5ad(Path("out/y_annotated.h5ad"), embedding="X_match").values, result.y_embedding
    )


@pytest.mark.parametrize(("model", "kind"), [("auto_cluster", Settings), ("auto_align", AlignmentSettings)])
def test_the_configs_list_every_setting_at_its_default(model, kind):
    listed = Configs().model(model)["settings"]
    assert (list(listed), with_overrides(kind(), listed)) == (list(asdict(kind())), kind())


def test_settings_reach_the_solver_and_mistakes_are_named():
    solver = load_solver("auto", "clustering", settings={"model.settings.neighbour_factors": [1]})
    moons = make_moons(100, noise=0.1, random_state=0)[0]
    assert "a consensus of 2 " in solver.set_params(n_clusters=2).fit(moons).method_
    for settings, message in [({"subspace": False}, "did you mean 'subspaces'"), ({"components": 0.5}, "whole number")]:
        with pytest.raises(ValueError, match=message):
            AutoClustering(settings=settings).fit(ROWS)
