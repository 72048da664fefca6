"""The result of aligning two sets of samples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Rows = NDArray[np.intp]

# A match counts as near when its true partner is among this fraction of Y's samples that lie closest to it.
NEAR_FRACTION = 0.1


def closer_fraction(distances: Matrix, partners: Rows) -> float:
    """The mean fraction of a row's `distances` (l, n) that are less than the one to its partner. Ties count half."""
    to_partner = np.take_along_axis(distances, partners[:, None], axis=1)
    closer = (distances < to_partner).sum(axis=1) + ((distances == to_partner).sum(axis=1) - 1) / 2
    return float(closer.mean() / (distances.shape[1] - 1))


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """Two sets, X of m samples and Y of n, in common coordinates.

    Attributes:
        matches: For each sample of X, the row of the nearest sample of Y there, or of one almost as near if that is
            crowded. An anchor gets its known partner.
        confidence: For each match, from 0 to 1.
        x_embedding: Shape (m, d).
        y_embedding: Shape (n, d).
        embed_x: Takes new samples of X's kind to the common coordinates.
        embed_y: The same for Y.
        choice: What the method settled on, in words, if it had anything to choose.
        notes: What to know before trusting the result, a line each.
        left_out_error: The mean fraction of Y that lay closer to an anchor than its partner, in fits without that
            anchor: 0 is perfect and 0.5 is chance. None if the method left none out.
        candidate_errors: The same for each candidate that the method tried, by name.
        labels: For each sample of X, the label of its match, if Y's labels were given.
    """

    matches: Rows
    confidence: Matrix
    x_embedding: Matrix
    y_embedding: Matrix
    embed_x: Callable[[Any], Matrix]
    embed_y: Callable[[Any], Matrix]
    choice: str = ""
    notes: tuple[str, ...] = ()
    left_out_error: float | None = None
    candidate_errors: Mapping[str, float] = field(default_factory=dict)
    labels: NDArray[Any] | None = None

    def __repr__(self) -> str:
        error = "" if self.left_out_error is None else f", left-out error {self.left_out_error:.1%}"
        sizes = f"{len(self.x_embedding):,} to {len(self.y_embedding):,} samples"
        notes = f", notes: {len(self.notes)}" if self.notes else ""
        return f"Alignment({sizes}, mean confidence {self.confidence.mean():.2f}{error}{notes})"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        facts = [("method", self.choice), ("coordinates", str(self.x_embedding.shape[1]))]
        facts += [(f"left-out error of {name}", f"{error:.1%}") for name, error in self.candidate_errors.items()]
        facts += [("note", note) for note in self.notes]
        rows = "".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in facts if text)
        return f"<table><caption>{escape(repr(self))}</caption>{rows}</table>"
