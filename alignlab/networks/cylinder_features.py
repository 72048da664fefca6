"""The surface around each keypoint, binned in cylindrical coordinates about its normal, as in SpinNet (Ao et al. 2021).

A rigid motion of the cloud changes nothing, except that a normal's sign is arbitrary: see `turned_over`.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from alignlab.core.torch_clouds import LOWEST_EXPONENT, nearest_rows, working_precision

# In voxels: the radius of a neighbourhood, and the centres of its bins.
_REACH = 4.0
_RINGS = (0.75, 1.9, 3.05)
_HEIGHTS = (-2.2, -1.1, 0.0, 1.1, 2.2)
_BIN_DEVIATION = 0.6
# A plane has about so many occupied voxels within reach.
_NEIGHBOURS = 72
# A bin holds its area, and the six products of the normals' radial, tangential and axial parts, which have no sign.
_FIRST_FACTORS, _SECOND_FACTORS = (0, 1, 2, 1, 0, 0), (0, 1, 2, 2, 1, 2)
_SIGNS_TURNED_OVER = (1, 1, 1, 1, 1, -1, -1)
# In voxels to the fourth. Points whose two larger variances have a smaller product hardly fix a plane.
_THIN_PATCH = 2e-4

FEATURES_PER_SCALE = len(_RINGS) * len(_HEIGHTS) * len(_SIGNS_TURNED_OVER)


@torch.no_grad()
def cylinder_features(points: Tensor, rows: Tensor, voxels: Sequence[float], sectors: int) -> Tensor:
    """Describe the given rows of a cloud (n, 3) at each voxel size, smallest first.

    Returns:
        Shape (len(rows), sectors, len(voxels) * FEATURES_PER_SCALE).
    """
    with torch.autocast(points.device.type, enabled=False):
        points = _in_principal_axes(points)
        levels = [_surfels(points.T.contiguous() / voxel) for voxel in voxels]
        # A few hundred keypoints at a time stay in a CPU's cache.
        parts = points[rows].split(len(rows) if points.is_cuda else 256)
        return torch.cat([_describe(keypoints, levels, voxels, sectors) for keypoints in parts])


def turned_over(features: Tensor) -> Tensor:
    """A sector's features as the opposite normal gives them, in the sector at minus its angle."""
    bins = features.unflatten(-1, (-1, len(_SIGNS_TURNED_OVER), len(_RINGS), len(_HEIGHTS)))
    return (bins.flip(-1) * bins.new_tensor(_SIGNS_TURNED_OVER)[:, None, None]).flatten(-4)


def _in_principal_axes(points: Tensor) -> Tensor:
    """So that the voxel grid moves with the cloud."""
    centred = points.double() - points.double().mean(dim=0)
    axes = torch.linalg.eigh(centred.T @ centred)[1]
    # A reflection would confuse left with right.
    return working_precision(centred @ (axes * torch.linalg.det(axes)))


def _surfels(points: Tensor) -> Tensor:
    """Of points (3, n), a row for each unit voxel: its centroid, its normal (shorter if uncertain) and its area."""
    cells = points.round()
    x, y, z = cells.long()
    occupied, voxel = ((x << 42) + (y << 21) + z).unique(return_inverse=True)
    # Moments about the voxel's centre keep their digits in float32.
    local = points - cells
    terms = torch.cat([torch.ones_like(local[:1]), points, local, (local[:, None] * local).flatten(0, 1)])
    sums = points.new_zeros(len(terms), len(occupied)).scatter_add_(1, voxel.expand_as(terms), terms).T.contiguous()
    counts, centres, means, squares = torch.cat([sums[:, :1], sums[:, 1:] / sums[:, :1]], dim=1).split([1, 3, 3, 9], 1)
    covariance = squares.view(-1, 3, 3) - means[:, :, None] * means[:, None]
    # The adjugate of a flat patch's covariance is a multiple of n n', and takes a tenth of the time of `eigh`.
    adjugate = torch.linalg.cross(covariance.roll(-1, dims=1), covariance.roll(-2, dims=1))
    diagonal = adjugate.diagonal(dim1=1, dim2=2).clamp(min=0)
    longest = adjugate[torch.arange(len(adjugate), device=points.device), diagonal.argmax(dim=1)]
    flatness = diagonal.sum(dim=1, keepdim=True)
    normals = normalize((adjugate * normalize(longest, dim=1)[:, None]).sum(dim=2), dim=1)
    # The cap keeps the dense surroundings of a scanner from outweighing the rest.
    return torch.cat([centres, normals * flatness / (flatness + _THIN_PATCH), (counts / counts.mean()).clamp(max=2)], 1)


def _describe(keypoints: Tensor, levels: Sequence[Tensor], voxels: Sequence[float], sectors: int) -> Tensor:
    features, frames = [], None
    for level, voxel in zip(levels, voxels, strict=True):
        near = nearest_rows(keypoints[None] / voxel, level[None, :, :3], min(_NEIGHBOURS, len(level)))[0]
        # Components before neighbours, since sums over a last axis of three are slow.
        centres, normals, areas = (
            level.index_select(0, near.flatten()).unflatten(0, near.shape).mT.contiguous().split(3, 1)
        )
        offsets = centres - keypoints[..., None] / voxel
        weights = areas * (1 - (offsets.square().sum(dim=1, keepdim=True) / _REACH**2).square()).clamp(min=0)
        if frames is None:
            frames = _frames(keypoints, offsets, weights)
        features.append(_binned(frames @ offsets, frames @ normals, weights, sectors))
    return torch.cat(features, dim=-1)


def _frames(keypoints: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Rows x, y and z of each keypoint's frame (k, 3, 3): z is the normal, and x leans away from the centroid."""
    weights = normalize(weights.square(), p=1, dim=2)
    centred = offsets - (weights * offsets).sum(dim=2, keepdim=True)
    z = torch.linalg.eigh((weights * centred) @ centred.mT)[1][..., 0]
    y = normalize(torch.linalg.cross(z, keypoints), dim=1)
    return torch.stack([torch.linalg.cross(y, z), y, z], dim=1)


def _binned(offsets: Tensor, normals: Tensor, weights: Tensor, sectors: int) -> Tensor:
    """Soft histograms (k, sectors, FEATURES_PER_SCALE) of neighbours (k, 3, m) in their keypoints' frames."""
    x, y, height = offsets.split(1, dim=1)
    radius = (x.square() + y.square()).sqrt()
    # The azimuth of a neighbour on the axis means nothing, so it fades there.
    cosine, sine = x / (radius + 0.1), y / (radius + 0.1)
    across, along, axial = normals.split(1, dim=1)
    parts = torch.cat([across * cosine + along * sine, along * cosine - across * sine, axial], dim=1)
    values = torch.cat([torch.ones_like(x), 2 * parts[:, _FIRST_FACTORS] * parts[:, _SECOND_FACTORS]], dim=1)

    angles = torch.arange(sectors, device=x.device)[:, None] * (2 * math.pi / sectors)
    in_sector = ((1 + cosine * angles.cos() + sine * angles.sin()) / 2).square().square().square() * weights
    in_cell = (_in_bins(radius, _RINGS)[:, :, None] * _in_bins(height, _HEIGHTS)[:, None]).flatten(1, 2)
    sums = ((in_sector[:, :, None] * values[:, None]).flatten(1, 2) @ in_cell.mT).view(len(x), sectors, -1)
    # A root, smooth at zero, so that a small object counts beside a wall.
    return sums * (sums.abs() + 0.05).rsqrt()


def _in_bins(values: Tensor, centres: Sequence[float]) -> Tensor:
    exponents = -0.5 * ((values - values.new_tensor(centres)[:, None]) / _BIN_DEVIATION).square()
    # Half the lowest, since two of these are multiplied.
    return exponents.clamp(min=LOWEST_EXPONENT / 2).exp()
