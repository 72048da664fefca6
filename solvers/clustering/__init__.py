"""Clustering methods, each a scikit-learn estimator of rows (n, d) or grey images (n, h, w).

    AutoClustering   the default; chooses its features, graph and model from the data
    SSC              sparse subspace clustering
    LRR              low-rank representation
    LSR              least squares regression
    CASS             correlation adaptive subspace segmentation (trace lasso)
    LCASS            CASS with a locality penalty

The last five are self-expressive: see `self_expressive.py` for their notation and their shared pipeline.
"""

from typing import TYPE_CHECKING

from alignlab.core.lazy import lazy_exports

if TYPE_CHECKING:
    from alignlab.solvers.clustering.auto import AutoClustering
    from alignlab.solvers.clustering.cass import CASS
    from alignlab.solvers.clustering.lcass import LCASS
    from alignlab.solvers.clustering.lrr import LRR
    from alignlab.solvers.clustering.lsr import LSR
    from alignlab.solvers.clustering.ssc import SSC

__all__ = ["CASS", "LCASS", "LRR", "LSR", "SSC", "AutoClustering"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {"AutoClustering": ".auto", "CASS": ".cass", "LCASS": ".lcass", "LRR": ".lrr", "LSR": ".lsr", "SSC": ".ssc"},
)
