"""The commands of docs/walkthroughs.md, taken from the page, do what its text says."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh
from scipy.spatial.distance import pdist
from sklearn.datasets import load_wine

from alignlab import read_cloud, read_points
from alignlab.api.examples import DENT_DEPTH, DENT_PLACE, DENT_RADIUS, NOISE, stone_scans
from alignlab.cli import main
from alignlab.runner import sweep_job
from alignlab.runner.execution import execute
from tests.doc_pages import ROOT, command_lines

OPENING, *SECTIONS = (ROOT / "docs/walkthroughs.md").read_text(encoding="utf-8").split("\n## ")


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Runs the opening commands and those of one section, and returns what the latter print."""
    monkeypatch.chdir(tmp_path)

    def run(heading):
        (section,) = (section for section in SECTIONS if section.startswith(heading))
        for text in (OPENING, section):
            capsys.readouterr()
            for line in command_lines(text):
                code = re.search(r"# exit code (\d+)", line)
                assert main(shlex.split(line, comments=True)) == (int(code[1]) if code else 0)
        return capsys.readouterr().out

    return run


def test_scans_to_a_model(follow):
    assert "6 scans in 1 group" in follow("Scans to a model")
    model, stone = read_points("tour/stone.ply"), np.vstack(stone_scans(np.random.default_rng(0)))
    # Lengths between points of all six scans are the stone's own, whatever the model's frame.
    assert np.abs(pdist(model[::100]) - pdist(stone[::100])).max() < 10 * NOISE
    assert "view_6.ply" in Path("tour/stone.html").read_text(encoding="utf-8")


def test_a_part_against_cad(follow):
    printed = follow("A part against CAD")
    assert trimesh.load_mesh("tour/part.stl").is_volume
    assert re.findall(r"tolerance: (\w+)", printed) == ["fail", "pass"]
    ((depth, place),) = re.findall(r"region \d+: (\S+) at \((.*)\)", printed)
    assert float(depth) == pytest.approx(-DENT_DEPTH, abs=NOISE)
    assert np.linalg.norm(np.array(place.split(","), dtype=float) - DENT_PLACE) < DENT_RADIUS / 2
    assert np.median(np.abs(read_cloud("tour/deviations.ply").fields["scalar_distance"])) < NOISE
    assert depth in Path("tour/part.html").read_text(encoding="utf-8")


def test_a_spreadsheet_to_clusters(follow):
    assert "13 columns measured" in follow("A spreadsheet to clusters")
    counts = pd.crosstab(pd.read_csv("tour/clusters.csv", index_col="id")["cluster"].to_numpy(), load_wine().target)
    assert counts.shape == (3, 3)
    assert counts.max(axis=1).sum() / 178 > 0.95
    assert "proline" in Path("tour/clusters.sheet.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_researchers_ablation(follow, monkeypatch):
    # A process for each job would take four times as long, and the tests of sweeps cover that.
    monkeypatch.setattr(sweep_job, "run_in_worker", lambda job, folder, _: execute(job, folder))
    assert "±" in follow("A researcher's ablation")
    table = pd.read_csv("tour/ablation/comparison.csv", index_col="model")
    assert table[["runs", "steps"]].T.to_dict("list") == {"ce": [2, 4], "ma_ce": [2, 4]}
    errors = [pd.read_csv(file)["rmse"].mean() for file in Path("tour/ablation").glob("*ma_ce*/samples.csv")]
    expected = np.mean(errors), np.std(errors, ddof=1)
    assert tuple(table.loc["ma_ce", ["test/rmse", "test/rmse_std"]]) == pytest.approx(expected)
    links = re.findall(r'href="\./(.*?)"', Path("tour/ablation/comparison.html").read_text(encoding="utf-8"))
    assert [Path("tour/ablation", link).is_file() for link in links] == [True] * 4


def test_the_examples_replace_nothing(tmp_path, capsys):
    (tmp_path / "part.stl").write_text("mine")
    assert main(["examples", str(tmp_path)]) == 1
    assert "already exists" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
