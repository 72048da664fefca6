import numpy as np
import pytest
from PIL import Image

from alignlab.datamodules.procedural_scenes import draw_scene

# Every preset, at a size that fits in a fraction of a second.
SMALL = {
    "dense": {"features.side": 64, "descriptors": 2000},
    "paper": {"features.side": 96, "descriptors": 1500, "landmarks": 200, "words": 40, "topics": 6},
    "dinov2": {"features.patches": 6},
}


@pytest.fixture
def small():
    return SMALL


@pytest.fixture(params=list(SMALL))
def preset(request):
    if request.param == "dinov2":
        request.getfixturevalue("tiny_dinov2")
    return request.param


@pytest.fixture
def scenes():
    """Images and labels: the same numbers of each kind of drawing."""

    def make(numbers, kinds=("coast", "forest", "town")):
        return [draw_scene(kind, n) for kind in kinds for n in numbers], np.repeat(kinds, len(numbers))

    return make


@pytest.fixture
def photos(tmp_path, scenes):
    """A folder of three classes with five PNG files each."""
    for number, (image, label) in enumerate(zip(*scenes(range(5)), strict=True)):
        (tmp_path / "photos" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "photos" / label / f"{number % 5}.png")
    return tmp_path / "photos"
