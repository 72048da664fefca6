import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LINKED = ("conf", "datamodules", "lightning_modules", "solvers")


def shipped_files(folder):
    """Paths under a folder of the tree, without following the links."""
    for place, folders, files in os.walk(ROOT / folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (Path(place, name).relative_to(ROOT) for name in files if name not in LINKED)


@pytest.fixture(autouse=True)
def _without_the_checkout(monkeypatch):
    """A checkout on the path would answer for the installed package, and hide whatever that lacks."""
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy without the links, as git checks the project out on Windows."""
    tree = tmp_path_factory.mktemp("tree")
    files = [file for folder in ("alignlab", *LINKED) for file in shipped_files(folder)]
    for file in [*files, "pyproject.toml", "README.md", "LICENSE"]:
        (tree / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, tree / file)
    for words in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit --no-gpg-sign -m tree"):
        subprocess.run(["git", *words.split()], cwd=tree, check=True, capture_output=True)
    return tree


@pytest.fixture(scope="module")
def wheel(tree):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", tree], check=True, capture_output=True)
    return next((tree / "dist").glob("*.whl"))


def installed(package, folder):
    """The command in a new environment, and that environment's site-packages."""
    venv.create(folder, symlinks=os.name != "nt")
    places = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    # The libraries are borrowed from this environment; its editable install is not, since only .pth files bring that.
    Path(places["purelib"], "libraries.pth").write_text(sysconfig.get_paths()["purelib"])
    pip = [sys.executable, "-m", "pip", "--python", Path(places["scripts"], "python"), "install", "--ignore-installed"]
    subprocess.run([*pip, "--no-deps", "--no-index", "--no-build-isolation", package], check=True)
    return Path(places["scripts"], "alignlab"), Path(places["purelib"])


def test_every_package_is_listed_for_the_wheel():
    folders = {file.parent for top in ("alignlab", *LINKED) for file in shipped_files(top) if file.suffix == ".py"}
    names = {
        ".".join(folder.parts if folder.parts[0] == "alignlab" else ("alignlab", *folder.parts)) for folder in folders
    }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert set(project["tool"]["setuptools"]["packages"]) == names


@pytest.mark.slow
def test_the_wheel_holds_the_whole_tree_under_one_name(wheel):
    expected = {file.as_posix() for file in shipped_files("alignlab")}
    expected |= {f"alignlab/{file.as_posix()}" for folder in LINKED for file in shipped_files(folder)}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.slow
def test_the_wheels_four_commands_run_outside_the_checkout(wheel, users_files, tmp_path):
    command, _ = installed(wheel, tmp_path / "env")
    for words, answer in [
        ("register scan.ply map.laz --method ma_ce", "verdict: sure"),
        ("cluster photos -k 2", "sizes: 4 4"),
        ("align x.csv y.csv --anchors pairs.csv", "written to x-to-y"),
        ("scenes fit photos -o model --set features.side=64", "8 images of 2 classes"),
        ("scenes predict model photos/forest/0.png", "forest  "),
    ]:
        assert answer in subprocess.check_output([command, *words.split()], cwd=users_files, text=True)


@pytest.mark.slow
def test_an_install_from_git_runs_an_experiment_and_records_its_commit(tree, tmp_path):
    command, packages = installed(f"git+{tree.as_uri()}", tmp_path / "env")
    subprocess.run([command, "run", "experiment=demo_clustering", "output_dir=run"], cwd=tmp_path, check=True)
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert record["commit"] == subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tree, text=True).strip()
    assert (packages / "alignlab/weights/ma_ce.ckpt").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "alignlab", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "register" in done.stdout
    assert "alignlab.cli" in imported
    assert not imported & {"torch", "hydra", "numpy", "pandas"}
