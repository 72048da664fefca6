"""Xu and Wang's example of two plane curves. Y is theirs; their X is not known to us, so a wave stands in."""

from typing import Any

import numpy as np

from alignlab.datamodules.paired_sets import PairedSets, SetPair

_SAMPLES = 150


class TwoCurves(PairedSets):
    """X = (t / pi, 0.5 sin 2t) and Y = 0.5 (sin t, cos t), for t from 0 to 270 degrees."""

    def describe(self) -> dict[str, Any]:
        return {"dataset": "two curves", "samples": _SAMPLES}

    def read_pair(self, pair: Any) -> SetPair:
        t = np.linspace(0, 1.5 * np.pi, _SAMPLES)
        x, y = np.column_stack([t / np.pi, 0.5 * np.sin(2 * t)]), 0.5 * np.column_stack([np.sin(t), np.cos(t)])
        return SetPair(str(pair), x, y, np.degrees(t))
