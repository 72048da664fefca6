"""Rigid poses in torch, over any leading batch shape, with the conventions of `alignlab.core.poses`.

In training, nothing here but `pose_from_twist` waits for the device or copies from the host, so a step that uses these
functions can be captured as a CUDA graph.
"""

from typing import Any

import torch
from torch import Tensor

# Below this share of the matrix's norm, the curvature leaves the rotation undetermined, and its gradient is damped.
_SMALLEST_CURVATURE = 1e-4
# The eigenvalues of Horn's matrix lie within sqrt(3) times the norm, so this shift makes them all positive.
_EIGENVALUE_SHIFT = 1.75
# 24 squarings in all separate eigenvalues that differ by a millionth. Eight in a row cannot underflow float64.
_RESCALINGS, _SQUARINGS = 3, 8


def make_pose(rotation: Tensor, translation: Tensor) -> Tensor:
    """Join rotations (..., 3, 3) and translations (..., 3) into poses (..., 4, 4)."""
    upper = torch.cat([rotation, translation[..., None]], dim=-1)
    last_row = _identity(4, upper)[3:].expand(*upper.shape[:-2], 1, 4)
    return torch.cat([upper, last_row], dim=-2)


def apply_pose(pose: Tensor, points: Tensor) -> Tensor:
    """Move points (..., n, 3) by poses (..., 4, 4)."""
    return points @ pose[..., :3, :3].mT + pose[..., None, :3, 3]


def invert_pose(pose: Tensor) -> Tensor:
    back = pose[..., :3, :3].mT
    return make_pose(back, -(back @ pose[..., :3, 3:])[..., 0])


def cross_matrix(vector: Tensor) -> Tensor:
    """The matrices (..., 3, 3) that take the cross product with vectors (..., 3)."""
    x, y, z = vector.unbind(dim=-1)
    zero = torch.zeros_like(x)
    return torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], dim=-1).unflatten(-1, (3, 3))


def rotation_from_vector(vector: Tensor) -> Tensor:
    """Rotations (..., 3, 3) about each vector (..., 3), by its length in radians."""
    angle = vector.norm(dim=-1, keepdim=True)
    half_sine_over_angle = torch.sinc(angle / (2 * torch.pi)) / 2
    return rotation_from_quaternion(torch.cat([(angle / 2).cos(), half_sine_over_angle * vector], dim=-1))


def rotation_from_quaternion(quaternion: Tensor) -> Tensor:
    """Rotations (..., 3, 3) from quaternions (..., 4) of any length, whose first value is the scalar part."""
    unit = quaternion / quaternion.norm(dim=-1, keepdim=True)
    cross = cross_matrix(unit[..., 1:])
    return _identity(3, cross) + 2 * (unit[..., :1, None] * cross + cross @ cross)


def pose_from_twist(twist: Tensor) -> Tensor:
    """The exponential of twists (..., 6): three values of rotation, then three of translation."""
    upper = torch.cat([cross_matrix(twist[..., :3]), twist[..., 3:, None]], dim=-1)
    return torch.linalg.matrix_exp(torch.nn.functional.pad(upper, (0, 0, 0, 1)))


class _NearestRotation(torch.autograd.Function):
    """Horn's quaternion solution (1987), with the gradient in closed form.

    An SVD would wait for the device, and its gradient divides by differences of singular values, which may be zero.
    The rotation's own gradient needs only their sums.
    """

    @staticmethod
    def forward(ctx: Any, matrix: Tensor) -> Tensor:
        # A bad sample must reach the caller as a value that it can skip.
        exact = matrix.double().nan_to_num(0, 0, 0)
        norm = exact.norm(dim=(-2, -1), keepdim=True) + torch.finfo(matrix.dtype).eps ** 2
        rotation = rotation_from_quaternion(_leading_eigenvector(_horn_matrix(exact / norm)))
        ctx.save_for_backward(rotation, exact, norm)
        return rotation.to(matrix.dtype, copy=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        rotation, matrix, norm = ctx.saved_tensors
        stretch = rotation.mT @ matrix
        damping = _SMALLEST_CURVATURE * norm + torch.finfo(gradient.dtype).eps
        inverse = _inverse((_trace(stretch) + damping) * _identity(3, stretch) - stretch)
        step = inverse @ _axial_vector(rotation.mT @ gradient.double())[..., None]
        # One step of iterative refinement takes the damping's bias out of the directions that are well determined.
        step = step + damping * (inverse @ step)
        return (rotation @ cross_matrix(step[..., 0])).to(gradient.dtype)


def _horn_matrix(matrix: Tensor) -> Tensor:
    """The (..., 4, 4) form whose value at a unit quaternion is trace(R' M), plus the shift."""
    trace, axial = _trace(matrix), _axial_vector(matrix)[..., None]
    lower = matrix + matrix.mT - trace * _identity(3, matrix)
    form = torch.cat([torch.cat([trace, axial.mT], dim=-1), torch.cat([axial, lower], dim=-1)], dim=-2)
    return form + _EIGENVALUE_SHIFT * _identity(4, form)


def _leading_eigenvector(matrix: Tensor) -> Tensor:
    """Of positive definite matrices, by repeated squaring; its length is arbitrary."""
    for _ in range(_RESCALINGS):
        matrix = matrix / _trace(matrix)
        for _ in range(_SQUARINGS):
            matrix = matrix @ matrix
    matrix = matrix / _trace(matrix)
    longest = matrix.diagonal(dim1=-2, dim2=-1).argmax(dim=-1)
    return matrix.take_along_dim(longest[..., None, None], dim=-1)[..., 0]


def _axial_vector(matrix: Tensor) -> Tensor:
    """The vector whose `cross_matrix` is M - M'."""
    skew = matrix - matrix.mT
    return torch.stack([skew[..., 2, 1], skew[..., 0, 2], skew[..., 1, 0]], dim=-1)


def _inverse(matrix: Tensor) -> Tensor:
    """Of (..., 3, 3) matrices, by cofactors."""
    cofactors = torch.linalg.cross(matrix.roll(-1, dims=-2), matrix.roll(1, dims=-2))
    return cofactors.mT / (matrix[..., :1, :] * cofactors[..., :1, :]).sum(dim=-1, keepdim=True)


def _trace(matrix: Tensor) -> Tensor:
    return matrix.diagonal(dim1=-2, dim2=-1).sum(dim=-1)[..., None, None]


def _identity(size: int, like: Tensor) -> Tensor:
    return torch.eye(size, dtype=like.dtype, device=like.device)


def nearest_rotation(matrix: Tensor) -> Tensor:
    """The proper rotations closest to matrices (..., 3, 3), with a gradient that is finite everywhere."""
    if matrix.requires_grad:
        return _NearestRotation.apply(matrix)
    # Outside training nothing is lost by waiting for an SVD. Where the rotation is undetermined, as for a barely
    # trained network, its choice is also the one that stored checkpoints were scored with.
    left, _, right = torch.linalg.svd(matrix.nan_to_num(0, 0, 0))
    left[..., 2] *= torch.linalg.det(left @ right).sign()[..., None]
    return left @ right


def procrustes(source: Tensor, target: Tensor, weights: Tensor | None = None) -> Tensor:
    """The poses that minimise sum w_i |R source_i + t - target_i|^2 over proper rotations.

    Args:
        source, target: Matched points, shape (..., n, 3).
        weights: Non-negative and not all zero, shape (..., n).
    """
    if weights is None:
        weights = torch.ones_like(source[..., 0])
    shares = (weights / weights.sum(dim=-1, keepdim=True))[..., None]
    source_mean = (shares * source).sum(dim=-2, keepdim=True)
    target_mean = (shares * target).sum(dim=-2, keepdim=True)
    rotation = nearest_rotation((target - target_mean).mT @ (shares * (source - source_mean)))
    return make_pose(rotation, (target_mean - source_mean @ rotation.mT)[..., 0, :])
