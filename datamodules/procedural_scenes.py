"""Drawn coasts, forests, mountains and towns, for a demo and for tests: nothing to download."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from alignlab.core.checks import whole
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.scene_splits import SceneSplits
from alignlab.io.image_list import ImageList

CLASSES = ("coast", "forest", "mountain", "town")
_SIDE = 128


class ProceduralScenes(SceneSplits):
    def __init__(self, images_per_class: int, **splits: Any) -> None:
        super().__init__(**splits)
        whole("data.images_per_class", images_per_class)
        self.images_per_class = images_per_class

    def describe(self) -> dict[str, Any]:
        return {"dataset": "procedural scenes", "images": len(CLASSES) * self.images_per_class}

    def read(self) -> tuple[ImageList, NDArray[Any]]:
        scenes = [(kind, number) for kind in CLASSES for number in range(self.images_per_class)]
        images = ImageList([draw_scene(*scene) for scene in scenes], self.cache, [f"{k} {n + 1}" for k, n in scenes])
        return images, np.repeat(CLASSES, self.images_per_class)


def draw_scene(kind: str, number: int) -> NDArray[np.uint8]:
    """One grey image of one of the `CLASSES`; the same arguments give the same image."""
    rng = np.random.default_rng(derive_seed(number, kind))
    y, x = np.mgrid[:_SIDE, :_SIDE] / _SIDE

    def texture(down: float, across: float) -> NDArray[np.float64]:
        noise = gaussian_filter(rng.normal(size=y.shape), (down, across))
        return noise / noise.std()

    image = rng.uniform(0.65, 0.9) + 0.03 * texture(5, 9)
    if kind == "coast":
        image = np.where(y > rng.uniform(0.3, 0.6), 0.4 + 0.08 * texture(0.8, 5), image)
    elif kind == "forest":
        image = 0.5 + 0.1 * texture(1.2, 1.2)
        for trunk in rng.random(rng.integers(5, 12)):
            image[abs(x - trunk - rng.normal(0, 0.05) * y) < rng.uniform(0.008, 0.025)] *= 0.35
    elif kind == "mountain":
        for peak in np.sort(rng.uniform(0.15, 0.6, 4)):
            slope = y > peak + rng.uniform(0.6, 1.2) * abs(x - rng.random())
            image = np.where(slope, rng.uniform(0.2, 0.6) + 0.04 * texture(2, 2), image)
    else:
        for left in rng.uniform(-0.1, 0.9, 6):
            pitch, shade = rng.uniform(0.05, 0.09), rng.uniform(0.2, 0.5)
            wall = (x > left) & (x < left + rng.uniform(0.15, 0.35)) & (y > rng.uniform(0.1, 0.6))
            image = np.where(wall, shade + 0.3 * (((x - left) / pitch % 1 > 0.5) & (y / pitch % 1 > 0.5)), image)
    return np.rint(255 * (image + rng.normal(0, 0.01, y.shape)).clip(0, 1)).astype(np.uint8)
