"""What two dense clouds gain from being treated as surfaces: the right face of a thin wall, and the stable part.

Both are first tested for on small samples, so that an ordinary pair of scans pays little and keeps its pose.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from alignlab.core.poses import Points, Pose
from alignlab.core.registration import Registration
from alignlab.solvers.registration.geometry.downsample import subsample
from alignlab.solvers.registration.geometry.mesh import dots
from alignlab.solvers.registration.geometry.normals import fit_planes
from alignlab.solvers.registration.geometry.patches import CloudSurface
from alignlab.solvers.registration.geometry.projection import Projection
from alignlab.solvers.registration.mesh.onto_surface import SurfacePair
from alignlab.solvers.registration.mesh.settings import SETTINGS
from alignlab.solvers.registration.mesh.stable_part import StablePart


def refine_as_surfaces(
    source: Points,
    target: Points,
    result: Registration,
    *,
    init: Pose | None = None,
    search: bool = True,
    seed: int = 0,
) -> Registration:
    """Another method's result for two clouds, with `changed`, and with a better pose where they call for one.

    Args:
        search: Whether a pose on a thin wall may be replaced by any other. Otherwise only the stable part is fitted.
    """
    if len(target) < SETTINGS.min_dense_points or len(source) < SETTINGS.test_points:
        return result
    rng, planes = np.random.default_rng(seed), _LocalPlanes(target)
    if search and planes.has_thin_walls():
        # A source that shows both faces of its walls cannot lie on the wrong one.
        if not _LocalPlanes(source).has_thin_walls():
            return SurfacePair(source, target, _surface(target, rng), False, rng).register(init, lambda: result)
    elif search and len(source) > SETTINGS.denser_source * len(target) and _LocalPlanes(source).has_thin_walls():
        return SurfacePair(source, target, _surface(source, rng), True, rng).register(init, lambda: result)
    if result.verdict == "failed":
        return result

    tested = StablePart(_scattered(source, SETTINGS.test_points), planes, result.transform)
    if not tested.is_measurable:
        return result
    if not tested.may_be_dragged(rng):
        return replace(result, changed=tested.changed)
    before = StablePart(_scattered(source, SETTINGS.stable_points), _surface(target, rng), result.transform)
    if not before.is_measurable:
        return result
    after = before.refitted(rng)
    if not after.improves_on(before):
        return replace(result, changed=before.changed)
    return replace(result, transform=after.pose, residual=after.residual, changed=after.changed)


class _LocalPlanes:
    """A quick stand-in for `CloudSurface`: plain planes through the nearest points of a sample of the cloud."""

    resolution = 0.0

    def __init__(self, cloud: Points) -> None:
        self._points = _scattered(cloud, SETTINGS.test_surface_points)
        self._tree = KDTree(self._points, leafsize=64, balanced_tree=False, compact_nodes=False)

    @property
    def coarse(self) -> "_LocalPlanes":
        return self

    def project(self, points: Points) -> Projection:
        rows = self._tree.query(points, SETTINGS.neighbours)[1]
        normals, _ = fit_planes(self._points, rows)
        centres = self._points[rows].mean(axis=1)
        offsets, spreads = points - centres, self._points[rows].var(axis=1).sum(axis=1)
        heights = dots(offsets, normals)
        return Projection(heights, normals, dots(offsets, offsets) - heights**2 <= spreads)

    def has_thin_walls(self) -> bool:
        seeds = _scattered(self._points, SETTINGS.wall_test_points)
        rows = self._tree.query(seeds, SETTINGS.wall_test_neighbours)[1]
        normals, _ = fit_planes(self._points, rows)
        walls = sum(map(_is_two_layers, self._points[rows] - seeds[:, None], normals))
        return walls >= SETTINGS.min_wall_share * len(seeds)


def _is_two_layers(offsets: Points, normal: Points) -> bool:
    """Whether a neighbourhood's heights fall into two groups with a wide gap, of which one lies over the other."""
    heights, least = offsets @ normal, len(offsets) // 10
    ordered = np.sort(heights)
    gaps = np.diff(ordered[least:-least])
    if gaps.max() <= SETTINGS.min_wall_gap * (ordered[-2] - ordered[1]):
        return False
    # Scan lines on a curved surface are at different heights too, but lie side by side.
    is_upper, flat = heights > ordered[least + gaps.argmax()], offsets - np.outer(heights, normal)
    across = cdist(flat[is_upper], flat[~is_upper]).min(axis=int(is_upper.mean() < 0.5))
    width = np.sqrt(np.linalg.eigvalsh(np.cov(flat.T))[1].clip(min=0))
    return bool(np.median(across) < width / 3)


def _surface(cloud: Points, rng: np.random.Generator) -> CloudSurface:
    return CloudSurface(subsample(cloud, SETTINGS.max_surface_points, rng))


def _scattered(points: Points, count: int) -> Points:
    """At most `count` rows, any first part of which is spread evenly: by strides of the golden ratio."""
    stride = round(len(points) * (np.sqrt(5) - 1) / 2)
    while np.gcd(stride, len(points)) > 1:
        stride += 1
    return points.take(np.arange(min(count, len(points))) * stride % len(points), axis=0)
