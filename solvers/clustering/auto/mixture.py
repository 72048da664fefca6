"""A mixture of probabilistic PCA models (Tipping and Bishop 1999), which fits blobs and subspaces alike."""

from dataclasses import dataclass

import numpy as np

from alignlab.solvers.clustering.common.affinity import Array, Labels, one_hot

_TOLERANCE = 1e-3
_MIN_RESPONSIBILITY = 1e-3
# Samples that a component needs for each principal axis.
_SAMPLES_PER_AXIS = 3


@dataclass(frozen=True)
class _Component:
    """A Gaussian with `variances` along the columns of `axes`, and `noise_variance` in every other direction.

    Attributes:
        weight: The sum of its responsibilities, not divided by the number of rows.
        bic_penalty: What the Bayesian information criterion (BIC) charges for the axes.
    """

    weight: float
    mean: Array
    axes: Array
    variances: Array
    noise_variance: float
    bic_penalty: float

    @classmethod
    def fit(cls, rows: Array, responsibilities: Array, min_variance: float) -> "_Component":
        """The M step of EM. The number of axes is the one with the best BIC."""
        members = responsibilities > _MIN_RESPONSIBILITY
        rows, responsibilities = rows[members], responsibilities[members]
        weight, width = float(responsibilities.sum()), rows.shape[1]
        mean = responsibilities @ rows / weight
        centred = (rows - mean) * np.sqrt(responsibilities / weight)[:, None]
        is_tall = len(rows) > width
        variances, vectors = np.linalg.eigh(centred.T @ centred if is_tall else centred @ centred.T)
        variances, vectors = variances[::-1].clip(0), vectors[:, ::-1]

        ranks = np.arange(min(width - 1, int(weight / _SAMPLES_PER_AXIS)) + 1)
        noises = ((variances.sum() - np.r_[0, variances.cumsum()][ranks]) / (width - ranks)).clip(min_variance)
        variances = variances.clip(min_variance)
        log_determinants = np.r_[0, np.log(variances).cumsum()][ranks] + (width - ranks) * np.log(noises)
        penalties = ranks * (width - (ranks - 1) / 2) * np.log(max(weight, 1)) / 2
        rank = int((weight * log_determinants / 2 + penalties).argmin())
        axes = vectors[:, :rank] if is_tall else centred.T @ vectors[:, :rank] / np.sqrt(variances[:rank])
        return cls(weight, mean, axes, variances[:rank], noises[rank], penalties[rank])

    def log_density(self, rows: Array, squared_norms: Array) -> Array:
        """The log of the weight times the density, up to a constant."""
        noise = self.noise_variance
        along_axes = (rows @ self.axes - self.mean @ self.axes) ** 2
        from_mean = squared_norms - 2 * (rows @ self.mean) + self.mean @ self.mean
        log_determinant = np.log(self.variances).sum() + (len(self.mean) - len(self.variances)) * np.log(noise)
        deviance = log_determinant + along_axes @ (1 / self.variances - 1 / noise) + from_mean / noise
        return np.log(self.weight) - deviance / 2


@dataclass(frozen=True)
class PpcaMixture:
    """A fitted mixture.

    Attributes:
        centre: The mean row, which is subtracted before the components see a row.
        labels: Each fitted row's likeliest component.
        score: The log-likelihood less the BIC penalty, per row and up to a constant.
    """

    centre: Array
    components: list[_Component]
    labels: Labels
    score: float

    @classmethod
    def fit(cls, rows: Array, labels: Labels, iterations: int = 0, floor: float = 0.02) -> "PpcaMixture":
        """One component for each cluster in `labels`, then up to `iterations` of EM.

        Args:
            floor: The least variance, as a fraction of the mean column variance. It keeps a few columns that are mostly
                zero from dominating the likelihood.
        """
        centre = rows.mean(axis=0, dtype=np.float64)
        rows = rows - centre
        min_variance = floor * max(float(np.mean(rows**2)), 1e-300)
        responsibilities, score = one_hot(labels).astype(np.float64), -np.inf
        for _ in range(iterations + 1):
            in_use = (column for column in responsibilities.T if column.max() > _MIN_RESPONSIBILITY)
            components = [_Component.fit(rows, column, min_variance) for column in in_use]
            densities = _log_densities(components, rows)
            likelihoods = np.logaddexp.reduce(densities, axis=1, keepdims=True)
            total = likelihoods.sum() - sum(component.bic_penalty for component in components)
            responsibilities, score, previous = np.exp(densities - likelihoods), total / len(rows), score
            if abs(score - previous) < _TOLERANCE:
                break
        return cls(centre, components, densities.argmax(axis=1), score)

    def log_densities(self, rows: Array) -> Array:
        """Shape (n, components)."""
        return _log_densities(self.components, rows - self.centre)


def _log_densities(components: list[_Component], rows: Array) -> Array:
    squared_norms = np.einsum("ij,ij->i", rows, rows)
    return np.stack([component.log_density(rows, squared_norms) for component in components], axis=1)
