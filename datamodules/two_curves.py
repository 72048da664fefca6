"""Xu and Wang's example of two plane curves. Y is theirs; their X is not known to us, so a spiral stands in."""

from typing import Any

import numpy as np

from alignlab.datamodules.paired_sets import PairedSets, SetPair

_SAMPLES = 150


class TwoCurves(PairedSets):
    """X = (1 + t / 10) (sin t, cos t) and Y = 0.5 (sin t, cos t), for t from 0 to 270 degrees."""

    def describe(self) -> dict[str, Any]:
        return {"dataset": "two curves", "samples": _SAMPLES}

    def read_pair(self, pair: Any) -> SetPair:
        t = np.linspace(0, 1.5 * np.pi, _SAMPLES)
        arc = np.column_stack([np.sin(t), np.cos(t)])
        return SetPair(str(pair), (1 + t[:, None] / 10) * arc, 0.5 * arc, np.degrees(t))
