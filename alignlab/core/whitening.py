"""Whitening by local variation, which brings the members of a cluster closer to each other than to other clusters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.neighbours import nearest_neighbours

_SAMPLES, _NEIGHBOURS = 1000, 6


def locally_whitened(rows: NDArray[Any], shrinkage: float) -> NDArray[Any]:
    """Shrinks the directions in which near neighbours differ most, which are those of variation within clusters.

    Args:
        shrinkage: So many mean variances are added to each. Neighbours never differ in a column of yes and no, which
            would otherwise outweigh all the others.
    """
    some = rows[:: 1 + len(rows) // _SAMPLES]
    offsets = (rows[nearest_neighbours(rows, _NEIGHBOURS, some)[1]] - some[:, None]).reshape(-1, rows.shape[1])
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    return rows @ axes / np.sqrt(variances + shrinkage * variances.mean() + 1e-300)
