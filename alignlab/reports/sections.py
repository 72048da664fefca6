"""Thin slices through a merged model, in which a wall that is doubled shows as two lines."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points
from alignlab.reports.cloud_views import shown_rows

_MOST_POINTS, _FRAMED, _HEADINGS = 300_000, (0.5, 99.5), np.arange(0, 90, 0.5)
# As in the shaded model. At full brightness a thin line of a pale colour is lost on white.
_SHADE = 0.8


def section_drawing(placed: Sequence[Points], colours: Sequence[tuple[int, int, int]], unit: str) -> dict[str, Any]:
    """The argument of `sections.js`, for scans in one frame. The vertical sections follow the main walls."""
    shown = [points[shown_rows(len(points), _MOST_POINTS // len(placed))] for points in placed]
    origin = np.median(everything := np.vstack(shown), axis=0)
    rotation = _along_walls(everything[shown_rows(len(everything), 20_000)] - origin)
    layers = [(points - origin) @ rotation for points in shown]
    bounds = np.percentile(np.vstack(layers), _FRAMED, axis=0)
    return {
        "layers": [
            {
                "points": base64.b64encode(points.astype("<f4").tobytes()).decode(),
                "colour": "rgb({} {} {})".format(*(round(_SHADE * channel) for channel in colour)),
            }
            for points, colour in zip(layers, colours, strict=True)
        ],
        "bounds": bounds.tolist(),
        "height": float(origin[2]),
        "unit": unit,
    }


def _along_walls(points: Points) -> Points:
    """The rotation about z under which the points crowd most into few values of x and y."""
    rotations = Rotation.from_euler("z", _HEADINGS[:, None], degrees=True).as_matrix()
    width = np.quantile(np.hypot(*points[:, :2].T), 0.9) or 1.0

    def crowding(rotation: Points) -> float:
        return sum(np.square(np.histogram(each, 200, (-width, width))[0]).sum() for each in (points @ rotation).T[:2])

    return max(rotations, key=crowding)
