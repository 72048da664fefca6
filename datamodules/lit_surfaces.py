"""Built-in images for the clustering demo. Like a face, a matte surface under any light spans a small subspace."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from alignlab.core.seeds import derive_seed
from alignlab.datamodules.class_subsets import ClassSubsets
from alignlab.datamodules.labelled_images import LabelledImages

_SURFACES, _LIGHTS, _SIDE = 8, 24, 24
_NOISE = 0.02


class LitSurfaces(ClassSubsets):
    def describe(self) -> dict[str, Any]:
        return {"dataset": "built-in lit surfaces", "classes": _SURFACES, "images": _SURFACES * _LIGHTS}

    def read(self) -> LabelledImages:
        """Domes that differ only in their bumps, so that the light changes an image more than the surface does."""
        rng = np.random.default_rng(derive_seed(self.seed, "surfaces"))
        dome = -np.sum((np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2) ** 2, axis=0) / _SIDE
        heights = dome + 5 * gaussian_filter(rng.normal(size=(_SURFACES, _SIDE, _SIDE)), (0, 2, 2))
        normals = np.stack([*np.gradient(-heights, axis=(1, 2)), np.ones_like(heights)], axis=-1)
        lights = rng.normal([0, 0, 1], [0.8, 0.8, 0], size=(_SURFACES, _LIGHTS, 3))
        unit = [vectors / np.linalg.norm(vectors, axis=-1, keepdims=True) for vectors in (normals, lights)]
        shading = np.einsum("shwc,slc->slhw", *unit).reshape(-1, _SIDE, _SIDE).clip(0)
        images = (shading + rng.normal(0, _NOISE, shading.shape)).clip(0, 1).astype(np.float32)
        names = [f"surface {surface}, light {light}" for surface in range(_SURFACES) for light in range(_LIGHTS)]
        return LabelledImages(images, np.repeat(np.arange(_SURFACES), _LIGHTS), names)
