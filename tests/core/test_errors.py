import json
import shlex
import sys
from importlib.metadata import Distribution
from pathlib import Path

import pytest

from alignlab.core import errors
from tests.systems import IS_POSIX

METADATA = """Name: alignlab
Requires-Dist: numpy>=2
Requires-Dist: transformers>=4.50; extra == "dinov2"
Requires-Dist: ruff; extra == "dev"
"""


def advised_command():
    line = str(errors.missing_extra("dinov2", "this")).partition("with: ")[2]
    return shlex.split(line if IS_POSIX else line.replace("\\", "\\\\"))


def advised_arguments():
    words = advised_command()
    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    return words[4:]


@pytest.mark.parametrize(
    ("uv", "start"),
    [("/bin/uv", ["uv", "pip", "install", "--python", sys.executable]), (None, ["pip", "--python", sys.executable])],
)
def test_an_environment_without_pip_is_given_an_installer_from_outside(monkeypatch, uv, start):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    monkeypatch.setattr("shutil.which", lambda name: uv)
    assert advised_command()[: len(start)] == start


@pytest.fixture
def installed_from(tmp_path, monkeypatch):
    def install(origin):
        (tmp_path / "METADATA").write_text(METADATA)
        if origin:
            (tmp_path / "direct_url.json").write_text(json.dumps(origin))
        monkeypatch.setattr(errors, "_PACKAGE", tmp_path / "site-packages/alignlab")
        monkeypatch.setattr("importlib.metadata.distribution", lambda name: Distribution.at(tmp_path))

    return install


def test_a_checkout_stays_editable_when_it_gains_an_extra():
    assert advised_arguments() == ["-e", f"{Path(__file__).parents[2]}[dinov2]"]


def test_an_extra_comes_from_the_folder_that_was_installed(installed_from, tmp_path):
    folder = tmp_path / "my code"
    folder.mkdir()
    installed_from({"url": folder.as_uri(), "dir_info": {}})
    assert advised_arguments() == [f"{folder}[dinov2]"]


@pytest.mark.parametrize(
    ("origin", "argument"),
    [
        (
            {"url": "https://example.org/a.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "alignlab[dinov2] @ git+https://example.org/a.git@abc",
        ),
        (
            {"url": "file:///srv/a", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "alignlab[dinov2] @ git+file://localhost/srv/a@abc",
        ),
        ({"url": "https://example.org/a.whl", "archive_info": {}}, "alignlab[dinov2] @ https://example.org/a.whl"),
        ({"url": "file:///deleted/since", "dir_info": {}}, "transformers>=4.50"),
        (None, "transformers>=4.50"),
    ],
)
def test_an_extra_is_never_asked_for_by_the_bare_name(installed_from, origin, argument):
    installed_from(origin)
    assert advised_arguments() == [argument]
