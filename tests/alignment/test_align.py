import numpy as np
import pandas as pd
import pytest

import alignlab
from alignlab.cli import main
from alignlab.reports import alignment_charts


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
    assert (tmp_path / "out/report.html").read_text(encoding="utf-8").count("data:image/svg") == 2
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


@pytest.fixture
def labelled(curves):
    x, y, _ = curves
    halves = np.where(np.arange(40) < 20, "early", "late")
    return pd.DataFrame(x).add_prefix("u").assign(stage=halves), pd.DataFrame(y).add_prefix("v").assign(stage=halves)


def test_options_are_for_both_sets_or_for_one(labelled, tmp_path, capsys):
    x, y = labelled
    x.assign(noise=np.cos(np.arange(40) ** 2)).to_csv("x.csv", index=False)
    y.rename(index="s{}".format).T.to_csv("y.csv")
    (tmp_path / "pairs.csv").write_text("x_row,y_row\n3,3\n17,17\n35,35\n")
    words = ["align", "x.csv", "y.csv", "--anchors", "pairs.csv", "--y-transpose", "--labels", "stage"]
    assert main([*words, "--ignore", "noise"]) == 0
    printed = capsys.readouterr().out
    assert "read X: 40 rows; 2 columns measured: 'u0', 'u1'" in printed
    assert "agreement: 100.0% of 37 matches" in printed
    matches = pd.read_csv("x-to-y/matches.csv")
    assert matches["y_id"].tolist() == [f"s{row}" for row in range(40)]
    assert matches["x_label"].tolist() == matches["y_label"].tolist() == x["stage"].tolist()
    for more, message in ((["--ignore", "nois"], "neither X nor Y has a"), (["--y-ignore", "noise"], "Y has no")):
        assert main([*words, *more]) == 1
        assert f"{message} column 'nois" in capsys.readouterr().err


def test_labels_of_y_alone_are_carried_and_colour_the_plot(labelled, tmp_path, capsys, monkeypatch):
    x, y = labelled
    stages = x.pop("stage").replace({"early": "_<b>$early$"})
    x.to_csv("x.csv", index=False)
    y.assign(stage=stages.where(np.arange(40) % 8 != 2))[::-1].to_csv("y.csv", index=False)
    (tmp_path / "pairs.csv").write_text("x_row,y_row\n3,36\n17,22\n35,4\n")
    charts, chart = [], alignment_charts.joint_chart
    monkeypatch.setattr(alignment_charts, "joint_chart", lambda *given: charts.append(chart(*given)) or charts[-1])
    assert main(["align", "x.csv", "y.csv", "--anchors", "pairs.csv", "--labels", "stage", "--one-to-one"]) == 0
    assert "left-out error: 0.0%" in capsys.readouterr().out
    matches = pd.read_csv("x-to-y/matches.csv")
    assert matches["y_label"].isna().sum() == 5
    assert matches["carried_label"].tolist() == stages.tolist()
    assert [text.get_text() for text in charts[0].legends[0].get_texts()][-2:] == ["_<b>$early$", "late"]
    assert len(np.unique(charts[0].axes[0].collections[1].get_edgecolors(), axis=0)) == 2
    assert "_&lt;b&gt;$early$" in (tmp_path / "x-to-y/report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_new_rows_are_filled_and_encoded_as_the_first_were(labelled):
    x, y = labelled
    x.loc[30, "u0"] = np.nan
    result = alignlab.align(x, y, [(3, 3), (17, 17), (35, 35)], columns={"x": "u0,u1,stage"})
    new = x.iloc[[30, 31], ::-1].assign(other=1.5)
    np.testing.assert_allclose(result.embed_x(new), result.embed_x(x)[[30, 31]])
    with pytest.raises(ValueError, match="must be a table with 'u0', 'u1', 'stage'"):
        result.embed_x(np.zeros((2, 4)))
