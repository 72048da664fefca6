"""A descriptor of a whole scan, which tells cheaply which scans are likely to overlap."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.scan import Scan

# The pairs' lengths, in median radii of the scans; and the bins of a length, a slope, and an angle between normals.
_LENGTHS, _BINS = (0.05, 1.5), (16, 5, 9)


def similarities(scans: Sequence[Scan]) -> NDArray[np.float64]:
    """The cosines (n, n) between the scans' histograms of point pair features.

    What all the scans have, such as a floor, says nothing of overlap. So the histograms are centred, and partly
    whitened, over the set.
    """
    unit = float(np.median([scan.radius for scan in scans]))
    roots = np.sqrt(list(threaded_map(lambda scan: _histogram(scan, unit), scans)))
    roots = roots[:, roots.any(axis=0)]
    deviations = roots.std(axis=0) + 1e-9
    standardised = (roots - roots.mean(axis=0)) / (deviations + deviations.sum() / max(2 * deviations.size, 1))
    variances, directions = np.linalg.eigh(standardised @ standardised.T)
    products = directions * np.sqrt(variances.clip(min=1e-12)) @ directions.T
    lengths = np.sqrt(products.diagonal())
    return products / lengths / lengths[:, None]


def _histogram(scan: Scan, unit: float) -> NDArray[np.float64]:
    """The frequencies of the pairs' lengths and three angles, none of which depends on the normals' signs."""
    keypoints = scan.coarse.surfels.sample(scan.coarse.order[: scan.settings.keypoints])
    points, normals = keypoints.points, keypoints.normals
    shortest, longest = np.multiply(_LENGTHS, unit)
    lengths, offsets = cdist(points, points), normals @ points.T
    sines = (offsets - offsets.diagonal()[:, None]) / lengths.clip(min=shortest)
    cosines = normals @ normals.T * np.sign(sines * sines.T)
    kept = (shortest < lengths) & (lengths < longest)

    length_bins, slope_bins, angle_bins = _BINS
    slopes = np.rint(np.arcsin(np.abs(sines).clip(max=1)) / (np.pi / 2) * (slope_bins - 1))
    angles = np.rint(np.arccos(cosines.clip(-1, 1)) / np.pi * (angle_bins - 1))
    shape = (length_bins, slope_bins, slope_bins, angle_bins)
    bins = tuple(values[kept].astype(int) for values in (lengths / longest * length_bins, slopes, slopes.T, angles))
    return np.bincount(np.ravel_multi_index(bins, shape), minlength=np.prod(shape)) / max(kept.sum(), 1)
