"""What all methods share: checked input without duplicates going in, and matches coming out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from alignlab.core.alignment import NEAR_SHARE, Alignment, Matrix, Rows
from alignlab.core.errors import InputError
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.checks import checked_anchors, checked_rows

FEWEST_SAMPLES = 5


@dataclass(frozen=True, eq=False)
class CommonSpace:
    """A method's answer. The maps take rows, old or new, to the common coordinates.

    Attributes:
        confidence: Takes X's rows to a column; by default, how clearly the nearest y stands out.
    """

    map_x: Callable[[Matrix], Matrix]
    map_y: Callable[[Matrix], Matrix]
    confidence: Callable[[Matrix], Matrix] | None = None
    choice: str = ""
    notes: tuple[str, ...] = ()


class Aligner(ABC):
    """A method of alignment. A subclass writes `solve`."""

    fewest_anchors = 0
    # Most methods hold matrices of all pairs.
    most_samples = 5000

    @abstractmethod
    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        """Align distinct rows (m, p) and (n, q), given anchors (l, 2) that use no row twice."""

    def align(self, x: Any, y: Any, anchors: Any = None, seed: int = 0) -> Alignment:
        """Align rows or images, given known pairs (l, 2) of row numbers from 0. The order of the rows has no effect."""
        xs, ys = _DistinctRows(x, "X", self.most_samples), _DistinctRows(y, "Y", self.most_samples)
        known = checked_anchors(anchors, len(xs.place), len(ys.place))
        pairs = np.column_stack([xs.place[known[:, 0]], ys.place[known[:, 1]]])
        for side in (1, 0):
            pairs = pairs[np.unique(pairs[:, side], return_index=True)[1]]
        if len(pairs) < self.fewest_anchors:
            raise InputError(f"this method needs {self.fewest_anchors} or more distinct anchors, and has {len(pairs)}")

        space = self.solve(xs.rows, ys.rows, pairs, np.random.default_rng(seed))
        x_embedding, y_embedding = space.map_x(xs.rows), space.map_y(ys.rows)
        if not (np.isfinite(x_embedding).all() and np.isfinite(y_embedding).all() and np.ptp(y_embedding, 0).any()):
            raise InputError("this method finds no common coordinates for these samples; try more anchors, or auto")
        rivals = 1 if space.confidence else max(2, round(NEAR_SHARE * len(y_embedding)))
        distances, nearest = nearest_neighbours(y_embedding, rivals, x_embedding)
        if space.confidence:
            confidence = space.confidence(xs.rows)[:, 0].clip(0, 1)
        else:
            confidence = 1 - (distances[:, 0] + 1e-300) / (distances[:, -1] + 1e-300)

        matches, confidence = ys.first[nearest[xs.place, 0]], confidence[xs.place]
        matches[known[:, 0]], confidence[known[:, 0]] = known[:, 1], 1
        return Alignment(
            matches,
            confidence,
            x_embedding[xs.place],
            y_embedding[ys.place],
            _Embedder("X", xs.rows.shape[1], xs.scale, space.map_x),
            _Embedder("Y", ys.rows.shape[1], ys.scale, space.map_y),
            space.choice,
            (*xs.notes, *ys.notes, *space.notes),
        )


class _DistinctRows:
    """A set's distinct `rows`, in the order of their bytes, and at a `scale` where squares cannot overflow.

    Sample i is `rows[place[i]]`, and `rows[j]` first occurs as sample `first[j]`.
    """

    def __init__(self, samples: Any, name: str, most: int) -> None:
        rows = checked_rows(samples, name)
        if len(rows) > most:
            raise InputError(f"{name} has {len(rows):,} samples, and this method takes {most:,}; auto takes the most")
        self.scale = float(np.abs(rows).max(initial=0)) or 1.0
        # Adding zero turns -0.0 into 0.0.
        rows = np.ascontiguousarray(rows / self.scale + 0.0)
        as_bytes = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
        _, self.first, self.place = np.unique(as_bytes, return_index=True, return_inverse=True)
        if len(self.first) < FEWEST_SAMPLES:
            raise InputError(f"{name} needs {FEWEST_SAMPLES} or more distinct samples, and has {len(self.first)}")
        self.rows = rows[self.first]
        repeats = len(rows) - len(self.rows)
        self.notes = [f"{repeats} of the samples of {name} repeat others; copies count as one"] if repeats else []


@dataclass(frozen=True, eq=False)
class _Embedder:
    name: str
    width: int
    scale: float
    mapping: Callable[[Matrix], Matrix]

    def __call__(self, samples: Any) -> Matrix:
        rows = checked_rows(samples, f"the new {self.name}")
        if rows.shape[1] != self.width:
            raise InputError(f"the new samples have {rows.shape[1]} values each; those of {self.name} had {self.width}")
        return self.mapping(rows / self.scale)
