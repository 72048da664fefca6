"""Scenes told apart by the features of DINOv2 (Oquab et al. 2023), a pretrained network that stays as it is."""

import hashlib
import threading
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from alignlab.core.checks import whole
from alignlab.core.errors import InputError, MissingDataError, missing_extra, one_line
from alignlab.core.scenes import Description, Floats, Images
from alignlab.solvers.scenes.pipeline import ScenePipeline
from alignlab.solvers.scenes.stages.classifier import KernelClassifier
from alignlab.solvers.scenes.stages.sizing import resampled, shape_of_area
from alignlab.solvers.scenes.stages.validation import Labels

_FILES = ("config.json", "model.safetensors")
_LAST_LAYERS = 4
# ImageNet's channel statistics, with which the network was trained.
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
# Torch spreads one image over all cores by itself; meanwhile other threads decode the next ones.
_ONE_AT_A_TIME = threading.Lock()


class Dinov2Features:
    """Describes an image as rows: the class token of each of the last four layers, then the mean of the last patches.

    Args:
        weights: A name on the Hugging Face hub, or a folder with `config.json` and `model.safetensors`. It has no
            keyword, so that no setting in a stranger's checkpoint can choose what is fetched.
        patches: An image is cut into about the square of this many patches, and keeps its proportions.
    """

    colour = True

    def __init__(self, weights: str, /, patches: int = 16) -> None:
        self.weights = str(weights)
        self.patches = whole("patches", patches, 2, 64)
        self.max_side = 32 * patches

    @cached_property
    def folder(self) -> Path:
        if not find_spec("transformers"):
            raise missing_extra("dinov2", "DINOv2")
        local = Path(self.weights).expanduser()
        if not local.is_dir():
            return _fetched(self.weights)
        if not all((local / name).is_file() for name in _FILES):
            raise MissingDataError(f"{local} must hold {' and '.join(_FILES)}")
        return local

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join((self.folder / name).read_bytes() for name in _FILES)).hexdigest()

    @property
    def key(self) -> str:
        return f"DINOv2 1, weights {self.fingerprint}, patches {self.patches}"

    def __call__(self, image: Floats) -> Description:
        import torch

        with _ONE_AT_A_TIME, torch.inference_mode():
            network = _network(self.folder, self.fingerprint)
            rows, columns = shape_of_area(image.shape, self.patches)
            patch = network.config.patch_size
            pixels = (resampled(image, (patch * rows, patch * columns)) - _MEAN) / _DEVIATION
            batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].to(network.device)
            output = network(batch, output_hidden_states=True)
            tokens = [network.layernorm(layer[0, 0]) for layer in output.hidden_states[-_LAST_LAYERS:]]
            return [torch.stack([*tokens, output.last_hidden_state[0, 1:].mean(dim=0)]).cpu().numpy()]

    @staticmethod
    def embedding(description: Description) -> Floats:
        """An image's rows, each at unit length, joined into one vector of unit length."""
        (rows,) = description
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).ravel() / np.float32(np.sqrt(len(rows)))


class Dinov2(ScenePipeline):
    """A kernel classifier on the frozen features of DINOv2 (Oquab et al. 2023).

    An image's features are the rows of `Dinov2Features`, each at unit length, concatenated; only `KernelClassifier` is
    trained. `fit` takes n images and their labels (n,), and `probabilities` returns (n, classes). A saved model holds
    a hash of the network, not its weights.
    """

    features: Dinov2Features
    fingerprint_: str

    def __init__(self, features: Dinov2Features, classifier: KernelClassifier) -> None:
        super().__init__(features, classifier)

    def _learn(self, images: Images, labels: Labels, ranks: Labels, seed: int) -> Floats:
        self.fingerprint_ = self.features.fingerprint
        return self._pooled(images)

    def _pool(self, description: Description) -> Floats:
        if self.fingerprint_ != self.features.fingerprint:
            raise InputError(
                f"the model was fitted with other weights than {self.features.weights}; name those in ALIGNLAB_DINOV2"
            )
        return self.features.embedding(description)


def _fetched(name: str) -> Path:
    """The hub is asked only for files that its cache on this machine lacks."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        found = [try_to_load_from_cache(name, file) for file in _FILES]
        if not all(isinstance(path, str) for path in found):
            found = [hf_hub_download(name, file) for file in _FILES]
    except Exception as error:
        # The hub's errors share no base class with those of its HTTP client.
        raise MissingDataError(
            f"{name} is no folder, and could not be fetched from the Hugging Face hub ({one_line(error)}); "
            f"set ALIGNLAB_DINOV2 to a folder with {' and '.join(_FILES)}"
        ) from error
    return Path(str(found[0])).parent


@lru_cache(maxsize=1)
def _network(folder: Path, _fingerprint: str) -> Any:
    import torch
    from transformers import Dinov2Model

    # One named class and safetensors: nothing in the folder can bring code of its own.
    network = Dinov2Model.from_pretrained(
        folder, use_safetensors=True, attn_implementation="sdpa", local_files_only=True
    )
    return network.float().eval().to("cuda" if torch.cuda.is_available() else "cpu")
