"""What can go wrong around any command: a kill, a full disk, odd names, too much input."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import alignlab
from alignlab.cli import main
from tests.forked import limit_memory
from tests.systems import needs_any_name

SMALL_MODEL = ["--set", "features.side=64", "--set", "descriptors=500", "--set", "components=4"]
COMMANDS = {
    "register": ["register", "scan.ply", "map.laz", "-o", "out/moved.ply"],
    "cluster": ["cluster", "x.csv", "-k", "2", "-o", "out/labels.csv"],
    "align": ["align", "x.csv", "y.csv", "--anchors", "pairs.csv", "-o", "out"],
    "scenes": ["scenes", "fit", "photos", "-o", "out/model", "--no-cache", *SMALL_MODEL],
}
HOSTILE = ["<script>alert(1)", "=1+1"]
PHOTO_RUN = ["data=scene_folder", "data.path=photos", "model=dense", "budget=smoke", "model.features.side=64"]


@pytest.fixture(autouse=True)
def _among_users_files(users_files, monkeypatch):
    monkeypatch.chdir(users_files)
    monkeypatch.setenv("ALIGNLAB_CACHE", str(users_files / "缓存 cache"))


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("[!.]*") if file.is_file()}


def plain(value):
    """With tensors as lists, which compare in full."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, torch.Tensor) else value


@pytest.mark.parametrize("command", COMMANDS)
def test_a_write_that_is_cut_short_leaves_the_earlier_results(command, cut_short):
    assert main(COMMANDS[command]) == 0
    # Or a second run that wrote the same bytes again would pass too.
    before = dict.fromkeys(contents("out"), b"earlier")
    assert before
    for file, content in before.items():
        file.write_bytes(content)
    cut_short(100, COMMANDS[command])
    assert contents("out") == before


def test_a_checkpoint_that_is_cut_short_leaves_a_folder_that_can_be_run_again(cut_short):
    run = ["model=pn", "budget=smoke", "data.pairs.points=64", "data.test_pairs=1", "output_dir=run"]
    cut_short(100_000, ["run", *run])
    assert Path("run/run.json").exists()
    assert not list(Path("run").glob("[!.]*.ckpt"))
    assert "test/rmse" in alignlab.run(run)


def test_a_cache_entry_that_is_cut_short_changes_no_result(cut_short):
    cut_short(2000, ["scenes", "fit", "photos", "-o", "model", *SMALL_MODEL])
    settings = dict(setting.split("=") for setting in SMALL_MODEL[1::2])
    cached, fresh = (
        alignlab.SceneClassifier(settings={key: int(value) for key, value in settings.items()}, cache=cache)
        .fit("photos")
        .predict_proba(sorted(Path("photos").glob("*/*")))
        for cache in (True, False)
    )
    np.testing.assert_allclose(cached, fresh, equal_nan=False)


def test_two_jobs_that_share_a_cache_agree(fork):
    jobs = [fork(["run", *PHOTO_RUN, f"output_dir={name}"]) for name in "ab"]
    assert [finish()[0] for finish in jobs] == [0, 0]
    first, second = (torch.load(f"{name}/model.ckpt")["state_dict"] for name in "ab")
    assert plain(first) == plain(second)
    assert json.loads(Path("a/metrics.json").read_text())["test/accuracy"] == 1


@needs_any_name
@pytest.mark.parametrize("command", ["cluster", "align", "scenes", "run"])
def test_names_of_classes_and_files_stay_text(command):
    for kind, name in zip(("coast", "forest"), HOSTILE, strict=True):
        Path("photos", kind, "0.png").rename(Path("photos", kind, f"{name} $^$.png"))
        Path("photos", kind).rename(Path("photos", name))
    for words in {
        "cluster": [["cluster", "photos", "-k", "2", "-o", "out/labels.csv"]],
        "align": [["align", "photos", "photos", "-o", "out"]],
        "scenes": [COMMANDS["scenes"], ["scenes", "predict", "out/model", "photos", "-o", "out/labels.csv"]],
        "run": [["run", *PHOTO_RUN, "output_dir=out/=1+1"], ["report", "out"]],
    }[command]:
        assert main(words) == 0
    cells = [
        cell for file in Path("out").rglob("*.csv") for row in csv.reader(file.read_text().splitlines()) for cell in row
    ]
    pages = "".join(file.read_text(encoding="utf-8") for file in Path("out").rglob("*.html"))
    assert "=1+1" in "".join(cells)
    assert command in ("align", "scenes") or "&lt;script&gt;alert" in pages
    assert not [cell for cell in cells if cell.startswith("=")]
    assert "<script>alert" not in pages


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cluster over.npy", "limit is 500,000,000"),
        ("align over.npy y.csv", "limit is 500,000,000"),
        ("cluster under.npy", "not enough memory"),
        ("cluster long.npy -k 2 --method lcass", "takes 10,000"),
        ("align long.npy long.npy --anchors pairs.csv --method glma", "takes 5,000"),
        ("cluster huge", "limit"),
        ("register huge.ply map.laz", "limit"),
    ],
)
def test_too_much_input_gets_one_line_in_a_gigabyte(fork, words, message):
    # Files with holes, which take no room.
    for name, rows in (("over.npy", 6_000_000), ("under.npy", 4_000_000)):
        np.lib.format.open_memmap(name, "w+", np.uint8, (rows, 100))
    np.save("long.npy", np.random.default_rng(0).normal(size=(100_000, 3)))
    Path("huge").mkdir()
    Path("huge/a.pgm").write_bytes(b"P5 20000 20000 255\n\0")
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    Path("huge.ply").write_text(f"ply\nformat ascii 1.0\nelement vertex {10**10}\n{properties}end_header\n0 0 0\n")
    code, errors = fork(words.split(), (limit_memory, 2**30))()
    assert code == 1
    (line,) = errors.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cluster x.csv --method lcas", "did you mean 'lcass'"),
        ("cluster x.csv --method icp", "icp is a model for registration"),
        ("align x.csv y.csv --method gmla", "did you mean 'glma'"),
        ("scenes fit photos -o model --preset dens", "did you mean 'dense'"),
        ("scenes fit photos -o model --set componets=3", "did you mean"),
        ("scenes predict x.csv photos", "not a checkpoint"),
        ("register scan.ply map.laz --method dense", "dense is a model for scenes"),
    ],
)
def test_a_mistake_in_any_command_gets_one_line(words, message, capsys):
    assert main(words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_scene_model_that_is_cut_or_carries_code_is_refused(capsys):
    class Touches:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    assert main(COMMANDS["scenes"]) == 0
    Path("cut").write_bytes(Path("out/model").read_bytes()[:5000])
    for name, setting in {
        "pickle": {"model.bands": Touches()},
        "target": {"model._target_": "os.mkdir", "model.path": "ran"},
    }.items():
        checkpoint = torch.load(shutil.copy("out/model", name))
        checkpoint["alignlab"]["settings"].update(setting)
        torch.save(checkpoint, name)
    assert [main(["scenes", "predict", name, "photos"]) for name in ("cut", "pickle", "target")] == [1, 1, 1]
    cut, *with_code = capsys.readouterr().err.splitlines()[-3:]
    assert "cut short" in cut
    assert all("was not loaded" in line for line in with_code)
    assert not Path("ran").exists()
