import numpy as np
import pandas as pd
import pytest

import alignlab
from alignlab.cli import main


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The command sets these, and they must not outlast the test.
    for backend in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
        monkeypatch.setenv(f"POT_BACKEND_DISABLE_{backend}", "")


@pytest.fixture
def tables(tmp_path, curves):
    x, y, _ = curves
    pd.DataFrame(x, [f"=a{row}" for row in range(40)], ["u", "v"]).to_csv("x.csv", index_label="id")
    np.save("y.npy", y[::-1])
    (tmp_path / "pairs.csv").write_text("x_id,y_row\n=a3,36\n=a17,22\n=a35,4\n")
    return ["align", "x.csv", "y.npy", "--anchors", "pairs.csv"]


def test_two_tables_of_different_widths(tables, tmp_path, capsys):
    assert main(tables) == 0
    assert capsys.readouterr().err == ""
    matches = pd.read_csv("x-to-y/matches.csv")
    assert list(matches) == ["x_row", "x_id", "y_row", "confidence", "anchor"]
    assert matches["y_row"].tolist() == list(range(39, -1, -1))
    assert matches["x_id"][matches["anchor"]].tolist() == ["'=a3", "'=a17", "'=a35"]
    x, y = (pd.read_csv(f"x-to-y/{side}_embedding.csv").filter(like="dim") for side in "xy")
    np.testing.assert_allclose(x, y[::-1], atol=1e-6)
    assert (tmp_path / "x-to-y/embedding.png").read_bytes().startswith(b"\x89PNG")


def test_two_folders_of_images_and_a_new_image(tmp_path, turning, save_picture):
    angles = np.arange(24) * np.pi / 12
    for number, angle in enumerate(angles):
        save_picture(turning([angle])[0], tmp_path / f"left/{number}.png")
        save_picture(turning([1 - angle], side=20)[0], tmp_path / f"right/view{number}.png")
    anchors = [(f"{number}.png", f"view{number}") for number in (1, 7, 15)]
    result = alignlab.align("left", "right", anchors, output="out")
    assert pd.read_csv("out/matches.csv")["y_file"].tolist() == [f"view{number}.png" for number in range(24)]
    assert (tmp_path / "out/report.html").read_text().count("data:image/png") == 2
    placed = result.embed_x((255 * turning(angles[[10]] + 0.03, side=48)).astype(np.uint8))
    assert np.linalg.norm(result.y_embedding - placed, axis=1).argmin() == 10
    with pytest.raises(ValueError, match="would be read as an image"):
        alignlab.align("left", "right", anchors, output="left/out")


def test_notes_become_warnings():
    ring = np.column_stack([np.cos(np.arange(20) * np.pi / 10), np.sin(np.arange(20) * np.pi / 10)])
    with pytest.warns(UserWarning, match="reflection open"):
        alignlab.align(ring, ring, [[0, 0]])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--anchors", "none.csv"], "none.csv"),
        (["--method", "glam"], "did you mean 'glma'"),
        (["--method", "icp"], "not for alignment"),
        (["--seed", "-1"], "the seed"),
        (["--anchors", "matches.csv", "-o", "."], "would overwrite the input"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_written(tables, tmp_path, capsys, more, message):
    before = sorted(tmp_path.iterdir())
    assert main(tables + more) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(tmp_path.iterdir()) == before
