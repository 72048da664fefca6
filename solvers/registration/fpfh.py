"""FPFH as a descriptor, so that it is sampled, matched and scored as a learned one is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.checks import positive, whole
from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.downsample import voxel_downsample
from alignlab.solvers.registration.geometry.fpfh import fpfh
from alignlab.solvers.registration.geometry.normals import outward_normals


@dataclass(frozen=True)
class Fpfh:
    """Fast point feature histograms (Rusu, Blodow and Beetz 2009), of the voxel nearest to each keypoint."""

    voxel: float = 0.07
    radius: float = 0.5
    normal_neighbours: int = 16

    def __post_init__(self) -> None:
        positive("voxel", self.voxel)
        positive("radius", self.radius)
        whole("normal_neighbours", self.normal_neighbours, least=3)

    def describe(self, points: Points, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        tree = KDTree(voxel_downsample(points, self.voxel))
        return fpfh(tree, outward_normals(tree, self.normal_neighbours), self.radius)[tree.query(points[rows])[1]]
