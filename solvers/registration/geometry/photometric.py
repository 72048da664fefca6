"""Two textured surfaces: how well their textures agree under a pose, and the residual that makes them agree better.

The residual is that of coloured ICP (Park, Zhou and Koltun 2017), on the detail that `Texture` keeps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Poses
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.geometry.gauss_newton import Array, NormalEquations, normal_equations
from alignlab.solvers.registration.geometry.surfels import Surfels
from alignlab.solvers.registration.geometry.texture import Texture, Values

# In the logarithm. What is left of the light on a plain wall is fainter than this, and so does not correlate.
_MIN_CONTRAST = 0.009
# Data: wrong poses of coloured depth frames reach about this, by the shadows and seams that follow their shapes.
_CHANCE_CORRELATION = 0.25
# A larger overlap counts for no more than about this many independent values, since a pattern may repeat.
_MAX_GRAINS = 80
# The log-likelihood ratio that a search over every shift and rotation finds by chance; and the unit of its damping.
_SEARCH_ALLOWANCE, _LOGIT_UNIT = 2.0, 6.0


class Agreement(NamedTuple):
    """For each pose.

    Attributes:
        logits: The evidence for it. That is never negative: colours that disagree may just be of no use.
        information: As the verifier's matrices (poses, 6, 6), for a weight of 1 where the textures agree perfectly.
    """

    logits: Array
    information: Array


class _Matched(NamedTuple):
    """By pose, sample point and channel: the two values; and their gradients, in the moving surface's frame."""

    weights: Values
    own: Values
    other: Values
    own_gradients: Values
    other_gradients: Values

    def total(self, first: Values, second: Values) -> Array:
        return np.einsum("ps,psc->p", self.weights, first * second).astype(float)

    @property
    def correlations(self) -> Array:
        floor = _MIN_CONTRAST**2 * self.own.shape[-1] * (self.weights.sum(axis=1) + 1)
        own, other = (self.total(each, each) + floor for each in (self.own, self.other))
        return self.total(self.own, self.other) / np.sqrt(own * other)

    @property
    def excess(self) -> Array:
        """The correlation beyond chance, from 0 to 1."""
        return ((self.correlations - _CHANCE_CORRELATION) / (1 - _CHANCE_CORRELATION)).clip(min=0)


class TexturedPair(NamedTuple):
    """Poses put the moving surface onto the fixed one. Its first `samples` points take part."""

    moving: Surfels
    fixed: Surfels
    moving_texture: Texture
    fixed_texture: Texture

    def agreement(self, poses: Poses, samples: int) -> Agreement:
        matched = self._matched(poses, samples)
        # A plain wall with one poster has only the poster's values.
        energies = matched.weights * (np.square(matched.own) + np.square(matched.other)).sum(axis=-1)
        textured = 2 * energies.sum(axis=1) ** 2 / (np.square(energies).sum(axis=1) + 1e-30)
        grain = max(self.moving_texture.grain, self.fixed_texture.grain) * energies.shape[1] / len(self.moving.points)
        grains = 1 / (max(grain, 1) / (textured + 1e-9) + 1 / _MAX_GRAINS)
        ratios = -grains / 2 * np.log1p(-(matched.excess**2)) - _SEARCH_ALLOWANCE
        logits = _LOGIT_UNIT * np.log1p(ratios.clip(min=0) / _LOGIT_UNIT)

        # Each cloud's gradient is paired with the other's, so that their noise does not pass for a constraint.
        points = self.moving.points[: energies.shape[1], None].astype(np.float32)
        own, other = (np.concatenate([np.cross(points, each), each], axis=-1) for each in matched[3:])
        flat = len(poses), -1, 6
        products = (matched.weights[..., None, None] * other).reshape(flat).mT @ np.broadcast_to(
            own, other.shape
        ).reshape(flat)
        weights = matched.excess * (logits > 0) / (np.abs(np.trace(products[:, 3:, 3:], axis1=1, axis2=2)) + 1e-30)
        return Agreement(logits, weights[:, None, None] * (products + products.mT) / 2)

    def equations(self, poses: Poses, samples: int) -> NormalEquations:
        """Where the textures agree perfectly, each match has a weight of 1; where only by chance, none."""
        matched = self._matched(poses, samples)
        gains = np.sqrt(
            (matched.total(matched.other, matched.other) + 1e-30) / (matched.total(matched.own, matched.own) + 1e-30)
        )
        gains = gains.astype(np.float32)[:, None, None]
        values = matched.other - gains * matched.own
        gradients = (matched.other_gradients + gains[..., None] * matched.own_gradients) / 2
        count = matched.weights.sum(axis=1)
        variances = matched.total(values, values) / (count + 1e-9) + 1e-30
        weights = matched.weights / (1 + np.square(values).sum(axis=-1) / (4 * variances[:, None]))
        points = self.moving.points[: values.shape[1]].repeat(values.shape[2], axis=0)
        flat = len(poses), -1
        equations = normal_equations(
            points, gradients.reshape(*flat, 3), values.reshape(flat), weights.repeat(values.shape[2], axis=1)
        )
        scales = matched.excess * count / (np.trace(equations[:, 3:6, 3:6], axis1=1, axis2=2) + 1e-30)
        return scales[:, None, None] * equations

    def _matched(self, poses: Poses, samples: int) -> _Matched:
        moving, fixed = self.moving, self.fixed
        rows, residuals, tangential, cosines = find_correspondences(moving, fixed, poses, samples=samples)
        reach = np.maximum(fixed.spacings[rows], moving.spacing).astype(np.float32)
        weights: NDArray[np.float32] = (rows >= 0) * cosines**2 * (np.hypot(residuals, tangential) < reach)
        weights *= self.moving_texture.weights[: rows.shape[1]] * self.fixed_texture.weights[rows]
        count, rotations = rows.shape[1], poses[:, :3, :3].astype(np.float32)
        offsets = moving.points[:count] @ poses[:, :3, :3].mT + poses[:, None, :3, 3] - fixed.points[rows]
        gradients = self.fixed_texture.gradients[rows] / np.float32(fixed.spacing)
        other = self.fixed_texture.values[rows] + np.einsum("psci,psi->psc", gradients, offsets.astype(np.float32))
        in_own_frame = (gradients.reshape(len(poses), -1, 3) @ rotations).reshape(gradients.shape)
        own_gradients = self.moving_texture.gradients[None, :count] / np.float32(moving.spacing)
        shares = (weights / (weights.sum(axis=1, keepdims=True) + np.float32(1e-9)))[:, None]
        own, other = (each - shares @ each for each in (self.moving_texture.values[None, :count], other))
        return _Matched(weights, own, other, own_gradients, in_own_frame)
