"""Scene methods.

    FisherVectors   Fisher vectors of dense RootSIFT: the preset `dense`, and the default
    Codebook        the robust visual codebook of Yang, Li and Zhao: the preset `paper`
    Dinov2          features of a pretrained DINOv2: the preset `dinov2`
    ImageClusters   that paper's test of an embedding, which clusters images instead of classifying them

The first three are each a `ScenePipeline`, built from the parts in `stages/`.
"""

from typing import TYPE_CHECKING

from alignlab.core.lazy import lazy_exports

if TYPE_CHECKING:
    from alignlab.solvers.scenes.codebook import Codebook
    from alignlab.solvers.scenes.dinov2 import Dinov2
    from alignlab.solvers.scenes.fisher import FisherVectors
    from alignlab.solvers.scenes.image_clusters import ImageClusters
    from alignlab.solvers.scenes.pipeline import ScenePipeline

__all__ = ["Codebook", "Dinov2", "FisherVectors", "ImageClusters", "ScenePipeline"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Codebook": ".codebook",
        "Dinov2": ".dinov2",
        "FisherVectors": ".fisher",
        "ImageClusters": ".image_clusters",
        "ScenePipeline": ".pipeline",
        # The stages that a model's yaml can configure, as in `_target_: alignlab.solvers.scenes.sift.DogSift`.
        **dict.fromkeys(["classifier", "dense_sift", "embedding", "filters", "plsa", "sift"], ".stages"),
    },
)
