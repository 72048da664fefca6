"""A mixture of probabilistic PCA models (Tipping and Bishop 1999), which fits blobs and subspaces alike."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from alignlab.solvers.clustering.graphs import Array, Labels, indicators

USUAL_FLOOR = 0.02
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class _Component:
    """Has `variances` along the columns of `axes`, and `noise` in every other direction."""

    weight: float
    mean: Array
    axes: Array
    variances: Array
    noise: float
    price: float

    @classmethod
    def fitted(cls, rows: Array, shares: Array, floor: float) -> "_Component":
        """The number of axes is chosen by the Bayesian information criterion, whose `price` is kept."""
        rows, shares = rows[shares > 1e-3], shares[shares > 1e-3]
        weight, width = float(shares.sum()), rows.shape[1]
        mean = shares @ rows / weight
        spread = (rows - mean) * np.sqrt(shares / weight)[:, None]
        is_tall = len(rows) > width
        variances, vectors = np.linalg.eigh(spread.T @ spread if is_tall else spread @ spread.T)
        variances, vectors = variances[::-1].clip(0), vectors[:, ::-1]
        ranks = np.arange(min(width - 1, int(weight / 3)) + 1)
        noises = ((variances.sum() - np.r_[0, variances.cumsum()][ranks]) / (width - ranks)).clip(floor)
        variances = variances.clip(floor)
        volumes = np.r_[0, np.log(variances).cumsum()][ranks] + (width - ranks) * np.log(noises)
        prices = ranks * (width - (ranks - 1) / 2) * np.log(max(weight, 1)) / 2
        rank = int((weight * volumes / 2 + prices).argmin())
        axes = vectors[:, :rank] if is_tall else spread.T @ vectors[:, :rank] / np.sqrt(variances[:rank])
        return cls(weight, mean, axes, variances[:rank], noises[rank], prices[rank])

    def log_density(self, rows: Array, squared_lengths: Array) -> Array:
        """Weighted, and up to a constant."""
        along = (rows @ self.axes - self.mean @ self.axes) ** 2
        squared = squared_lengths - 2 * (rows @ self.mean) + self.mean @ self.mean
        volume = np.log(self.variances).sum() + (len(self.mean) - len(self.variances)) * np.log(self.noise)
        return np.log(self.weight) - (volume + along @ (1 / self.variances - 1 / self.noise) + squared / self.noise) / 2


@dataclass(frozen=True)
class Mixture:
    """`score` is the log-likelihood per sample, less the price of the axes; `labels` are the likeliest components."""

    centre: Array
    components: list[_Component]
    labels: Labels
    score: float

    @classmethod
    def fitted(cls, rows: Array, labels: Labels, rounds: int = 0, floor: float = USUAL_FLOOR) -> "Mixture":
        """One component for each cluster, then up to `rounds` of expectation and maximisation.

        Args:
            floor: The least variance, as a share of a column's mean one. It keeps a few columns that are mostly
                zero from deciding everything.
        """
        centre = rows.mean(axis=0, dtype=np.float64)
        rows = rows - centre
        floor *= max(float(np.mean(rows**2)), 1e-300)
        shares, score = indicators(labels).astype(np.float64), -np.inf
        for _ in range(rounds + 1):
            components = [_Component.fitted(rows, share, floor) for share in shares.T if share.max() > 1e-3]
            densities = _log_densities(components, rows)
            total = logsumexp(densities, axis=1).sum() - sum(component.price for component in components)
            shares, score, earlier = softmax(densities, axis=1), total / len(rows), score
            if abs(score - earlier) < _TOLERANCE:
                break
        return cls(centre, components, densities.argmax(axis=1), score)

    def log_densities(self, rows: Array) -> Array:
        return _log_densities(self.components, rows - self.centre)

    def assign(self, rows: Array) -> Labels:
        blocks = np.array_split(rows, min(len(rows), 1 + rows.size // 2**22))
        return np.concatenate([self.log_densities(block).argmax(axis=1) for block in blocks])


def affordable_rounds(rows: Array) -> int:
    """A poor start needs many rounds, but only narrow data gives poor starts, and there a round is cheap."""
    return int(np.clip(2000 // rows.shape[1], 2, 100))


def _log_densities(components: list[_Component], rows: Array) -> Array:
    squared_lengths = np.einsum("ij,ij->i", rows, rows)
    return np.stack([component.log_density(rows, squared_lengths) for component in components], axis=1)
