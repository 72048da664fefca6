"""The base of networks that describe the points of one cloud."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from alignlab.core.poses import Points


class DescriptorNetwork(nn.Module):
    """`forward(points, rows)` takes a centred cloud (n, 3) and rows (k,) of it, and gives their descriptors (k, d)."""

    def describe(self, points: Points, rows: NDArray[np.intp]) -> NDArray[Any]:
        """The same in NumPy, as a solver's descriptor gives it. The network must be in eval mode."""
        weight = next(self.parameters())
        # Without autocast, weights score the same on any hardware, whatever precision they were trained in.
        with torch.inference_mode(), torch.autocast(weight.device.type, enabled=False):
            descriptors = self(torch.from_numpy(points).to(weight), torch.from_numpy(rows).to(weight.device))
            return nn.functional.normalize(descriptors, dim=1).cpu().numpy()
