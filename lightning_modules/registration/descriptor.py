"""Training for networks that describe points."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from alignlab.core.checks import positive, whole
from alignlab.core.poses import apply_pose
from alignlab.core.torch_batches import split_batch
from alignlab.core.torch_clouds import working_precision
from alignlab.lightning_modules.learned import LearnedModule
from alignlab.lightning_modules.registration.scoring import RegistrationScoring
from alignlab.solvers.registration.descriptor_matcher import INLIER_DISTANCE, DescriptorMatcher, pair_radius

# Of the inlier distance: two points this near under the true pose are a correspondence to learn from.
_POSITIVE_SHARE = 0.375
# Enough to find the anchors where a tenth of the source overlaps.
_CANDIDATES_PER_ANCHOR = 12


class DescriptorModule(LearnedModule):
    """Trains a `DescriptorNetwork` by InfoNCE: of all the anchors' partners, each anchor must pick its own.

    Args:
        anchors: Corresponding points drawn from the overlap of each pair.
        temperature: Divides the descriptors' cosines.

    Attributes:
        make_solver: Wraps the network for NumPy's clouds. The `inference` node of a model's yaml replaces it.
    """

    scoring = RegistrationScoring()
    make_solver: Callable[[Any], DescriptorMatcher] = DescriptorMatcher

    def __init__(self, network: nn.Module, anchors: int = 256, temperature: float = 0.08, **settings: Any) -> None:
        super().__init__(network, **settings)
        self.anchors = whole("model.anchors", anchors, least=2)
        self.temperature = positive("model.temperature", temperature)

    def as_solver(self) -> DescriptorMatcher:
        return self.make_solver(self.network)

    def loss(self, batch: dict[str, Any]) -> Tensor:
        # From torch's generator, which the runner seeds at every step.
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        losses = []
        for pair in split_batch(batch):
            cosines, is_near = self._compared(pair, rng)
            own = torch.arange(len(cosines), device=self.device)
            # A point so near that it would count as an inlier is no negative.
            logits = (cosines / self.temperature).masked_fill(is_near & (own[:, None] != own), -torch.inf)
            losses.append((cross_entropy(logits, own) + cross_entropy(logits.T, own)) / 2)
        return torch.stack(losses).mean()

    def validation_errors(self, problems: list[dict[str, Any]]) -> list[float]:
        """The share of the anchors whose nearest descriptor is no inlier: far steadier than the error of a pose."""
        errors = []
        for problem in problems:
            cosines, is_near = self._compared(problem, np.random.default_rng(0))
            found = is_near.gather(1, cosines.argmax(dim=1, keepdim=True)).float().mean()
            # A lone anchor cannot go wrong, and shows that the pair has next to no overlap under its pose.
            errors.append(1 - float(found) if len(cosines) > 1 else 1.0)
        return errors

    def _compared(self, pair: dict[str, Any], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Between all anchors and all partners: the cosines of their descriptors, and whether they are inliers."""
        source, target, pose = (np.asarray(pair[key], dtype=np.float64) for key in ("source", "target", "pose"))
        inlier_distance = INLIER_DISTANCE * pair_radius(source, target)
        rows = rng.permutation(len(source))[: _CANDIDATES_PER_ANCHOR * self.anchors]
        tree = KDTree(target, balanced_tree=False, compact_nodes=False)
        gaps, partners = tree.query(apply_pose(pose, source[rows]), distance_upper_bound=inlier_distance)
        # Sparse clouds make do with any inlier. A pair without one keeps a single anchor, whose loss is zero.
        is_close = gaps < _POSITIVE_SHARE * inlier_distance
        chosen = np.flatnonzero(is_close if is_close.sum() > 1 else np.isfinite(gaps))[: self.anchors]
        rows, partners = (rows[chosen], partners[chosen]) if len(chosen) else (rows[:1], np.zeros(1, dtype=np.intp))

        unit = self.as_solver().unit_of(source, target)
        first, second = self._described(source / unit, rows), self._described(target / unit, partners)
        with torch.autocast(self.device.type, enabled=False):
            places = self._tensor((target[partners] - target[partners[0]]) / inlier_distance)
            return first @ second.T, torch.cdist(places, places) < 1

    def _described(self, points: Any, rows: Any) -> Tensor:
        descriptors = self.network(self._tensor(points - points.mean(axis=0)), torch.from_numpy(rows).to(self.device))
        return normalize(working_precision(descriptors), dim=1)

    def _tensor(self, values: Any) -> Tensor:
        return working_precision(torch.from_numpy(values)).to(self.device)
