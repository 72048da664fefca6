import os
import signal
import sys
from pathlib import Path

import pytest

from tests import forked

# Tests run side by side, one a core, and their subprocesses inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Whole datasets and processes of their own take seconds a test.
_SLOW_FIXTURES = {"real_data", "fork"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="session")
def _own_home(tmp_path_factory):
    """Keep every test away from the user's cache and W&B account."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("ALIGNLAB_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "NETRC"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        yield


@pytest.fixture
def real_data():
    if "ALIGNLAB_DATA" not in os.environ:
        pytest.skip("ALIGNLAB_DATA is not set")
    return Path(os.environ["ALIGNLAB_DATA"]).absolute()


@pytest.fixture
def users_files(tmp_path):
    """A folder, with an awkward name, of the small files that the docs' examples and the four commands take."""
    import numpy as np
    from PIL import Image

    from alignlab.datamodules.procedural_scenes import draw_scene
    from alignlab.datamodules.procedural_shapes import procedural_shape
    from alignlab.io.clouds import Cloud, write_cloud

    folder = tmp_path / "我的 files"
    folder.mkdir()
    shape = procedural_shape(1, 1500).astype(float)
    write_cloud(folder / "scan.ply", Cloud(shape))
    write_cloud(folder / "map.laz", Cloud(shape[:, [1, 2, 0]] + 5))
    for kind in ("coast", "forest"):
        (folder / "photos" / kind).mkdir(parents=True)
        for number in range(4):
            Image.fromarray(draw_scene(kind, number)).resize((64, 64)).save(folder / f"photos/{kind}/{number}.png")
    turn = np.linspace(0, 5, 40)
    np.savetxt(folder / "x.csv", np.column_stack([np.cos(turn), np.sin(turn)]), delimiter=",")
    np.savetxt(folder / "y.csv", np.column_stack([turn, np.sin(turn), turn / 2])[::-1], delimiter=",")
    (folder / "pairs.csv").write_text("x,y\n0,39\n20,19\n39,0\n")
    return folder


@pytest.fixture(scope="session")
def make_dinov2(tmp_path_factory):
    def make(seed):
        transformers = pytest.importorskip("transformers")
        transformers.set_seed(seed)
        config = transformers.Dinov2Config(hidden_size=32, num_hidden_layers=4, num_attention_heads=2, image_size=56)
        folder = tmp_path_factory.mktemp("dinov2")
        transformers.Dinov2Model(config).save_pretrained(folder)
        return folder

    return make


@pytest.fixture
def tiny_dinov2(make_dinov2, monkeypatch):
    """A random network in place of the hub's."""
    monkeypatch.setenv("ALIGNLAB_DINOV2", str(folder := make_dinov2(0)))
    return folder


@pytest.fixture
def fork():
    if sys.platform != "linux":
        pytest.skip("the limits that these tests set are Linux's")
    return forked.start


@pytest.fixture(params=["killed", "full disk"])
def cut_short(request, fork):
    """Runs a command that is stopped in the middle of the first write that takes a file past `size` bytes."""
    killed = request.param == "killed"

    def run(size, words, *preparations):
        code, errors = fork(words, (forked.limit_files, size, killed), *preparations)()
        assert code == (-signal.SIGXFSZ if killed else 1), errors
        assert killed or ("too large" in errors and "Traceback" not in errors), errors

    return run
