"""Alignment methods, which match the samples of two sets given a few known pairs (the anchors) or none.

    AutoAligner                 the default; curve matching, or a blend of kernel CCA, transport and an affine map
    Glma                        global and local structures (Xu and Wang), reconstructed
    Pggma                       linear maps that preserve geodesics (Wang and Mahadevan 2013)
    Pama                        Procrustes analysis of two eigenmaps (Wang and Mahadevan 2008)
    Ssma                        one eigenmap with the anchors merged (Ham, Lee and Saul 2005)
    Unma                        one eigenmap without anchors (Wang and Mahadevan 2009)
    SignatureTransport          optimal transport on the geodesics to the anchors
    FusedGromovWasserstein      fused Gromov-Wasserstein transport (Vayer et al. 2019)
    EntropicGromovWasserstein   entropic Gromov-Wasserstein transport, as in SCOT (Demetci et al.)
    Cca                         canonical correlation analysis of the anchors
    Procrustes                  a rotation and a scale between principal components
    NearestAnchor               each sample takes the partner of its nearest anchor

Each is an `Aligner`, used as `method.align(x, y, anchors)`. A new one writes `solve`, which returns a `CommonSpace`.
"""

from typing import TYPE_CHECKING

from alignlab.core.lazy import lazy_exports

if TYPE_CHECKING:
    from alignlab.solvers.alignment.auto import AutoAligner
    from alignlab.solvers.alignment.base import Aligner, CommonSpace
    from alignlab.solvers.alignment.cca import Cca
    from alignlab.solvers.alignment.entropic_gw import EntropicGromovWasserstein
    from alignlab.solvers.alignment.fgw import FusedGromovWasserstein
    from alignlab.solvers.alignment.glma import Glma
    from alignlab.solvers.alignment.nearest_anchor import NearestAnchor
    from alignlab.solvers.alignment.pama import Pama
    from alignlab.solvers.alignment.pggma import Pggma
    from alignlab.solvers.alignment.procrustes import Procrustes
    from alignlab.solvers.alignment.signature_ot import SignatureTransport
    from alignlab.solvers.alignment.ssma import Ssma
    from alignlab.solvers.alignment.unma import Unma

__all__ = [
    "Aligner",
    "AutoAligner",
    "Cca",
    "CommonSpace",
    "EntropicGromovWasserstein",
    "FusedGromovWasserstein",
    "Glma",
    "NearestAnchor",
    "Pama",
    "Pggma",
    "Procrustes",
    "SignatureTransport",
    "Ssma",
    "Unma",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Aligner": ".base",
        "AutoAligner": ".auto",
        "Cca": ".cca",
        "CommonSpace": ".base",
        "EntropicGromovWasserstein": ".entropic_gw",
        "FusedGromovWasserstein": ".fgw",
        "Glma": ".glma",
        "NearestAnchor": ".nearest_anchor",
        "Pama": ".pama",
        "Pggma": ".pggma",
        "Procrustes": ".procrustes",
        "SignatureTransport": ".signature_ot",
        "Ssma": ".ssma",
        "Unma": ".unma",
    },
)
