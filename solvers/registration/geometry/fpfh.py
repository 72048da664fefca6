"""Fast point feature histograms (Rusu, Blodow and Beetz 2009)."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from alignlab.core.poses import Points

_BINS = 11
_TINY = 1e-12


def fpfh(tree: KDTree, normals: Points, radius: float) -> NDArray[np.float64]:
    """Describe each point by three histograms of the angles between it and its neighbours, shape (n, 33)."""
    first, second = tree.query_pairs(radius, output_type="ndarray").T
    offsets = tree.data[second] - tree.data[first]
    lengths = np.linalg.norm(offsets, axis=1).clip(min=_TINY * radius)
    angles = _pair_angles(offsets / lengths[:, None], normals[first], normals[second])
    columns = (angles * _BINS).astype(np.intp).clip(0, _BINS - 1) + _BINS * np.arange(3)
    counts = sum(
        np.bincount((rows[:, None] * 3 * _BINS + columns).ravel(), minlength=tree.n * 3 * _BINS)
        for rows in (first, second)
    )
    spfh = _normalised(np.reshape(counts, (tree.n, 3 * _BINS)))
    inverse_distances = coo_array((1 / lengths, (first, second)), shape=(tree.n, tree.n))
    # The paper divides the neighbours' sum by their number. Normalising it instead makes the features free of units.
    return spfh + _normalised(inverse_distances @ spfh + inverse_distances.T @ spfh)


def _pair_angles(directions: Points, first: Points, second: Points) -> NDArray[np.float64]:
    """The three Darboux-frame features (alpha, phi, theta) of each pair of normals, scaled to [0, 1]."""
    first_phi, second_phi = np.vecdot(first, directions), np.vecdot(second, directions)
    # The frame is built on the normal that is closer to the connecting line, so the angles are the same from both ends.
    swap = np.abs(first_phi) < np.abs(second_phi)
    phi, other_phi = np.where(swap, -second_phi, first_phi), np.where(swap, -first_phi, second_phi)
    sine = np.sqrt((1 - phi**2).clip(min=_TINY))
    cosine = np.vecdot(first, second)
    alpha = np.vecdot(np.cross(directions, first), second) / sine
    theta = np.arctan2((other_phi - phi * cosine) / sine, cosine)
    return (np.column_stack([alpha, phi, theta / np.pi]) + 1) / 2


def _normalised(histograms: NDArray[np.number]) -> NDArray[np.float64]:
    totals = histograms[:, :_BINS].sum(axis=1, keepdims=True)
    return histograms / np.where(totals > 0, totals, 1)
