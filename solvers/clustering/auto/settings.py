"""What an experiment may change in `auto`, as `model.settings.NAME`. docs/clustering.md says what guided it."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Settings:
    # Stored models may name these, which no longer have any effect.
    RETIRED: ClassVar = ("split_factors", "modularity_exponent", "evident_eigengap")

    # ---- Stages, each of which can be left out
    # Rows that are flattened images are compared by their gradients.
    images: bool = True
    # Standardised columns are tried beside the plain ones.
    standardise: bool = True
    # The neighbour graphs are built on whitened coordinates.
    whiten: bool = True
    # Louvain communities vote beside the spectral cuts.
    communities: bool = True
    # A Gaussian mixture moves the borders.
    mixture: bool = True
    # Rows are tested for a union of subspaces.
    subspaces: bool = True

    # ---- Representing rows (representations.py, by_rows.py)
    # Largest over median standard deviation, above which standardised columns are tried.
    max_spread_ratio: float = 5.0
    # The plain columns are used only if the standardised ones' cut cost ratio exceeds theirs by more than this factor.
    plain_ratio_factor: float = 1.15
    # Principal components that are kept, unless more than half as many clusters are asked for.
    components: int = 50
    # Effective dimensions above which rows are compared by angle.
    angle_dimensions: float = 6.0

    # ---- Rows, by distance (graphs.py, by_rows.py)
    # The usual number of neighbours is the root of the number of rows, up to this.
    max_neighbours: int = 40
    # One graph votes for each of these multiples of it.
    neighbour_factors: tuple[float, ...] = (0.5, 2.0)
    # Columns above which no Gaussian mixture is fitted, since its covariances would be poorly estimated.
    max_mixture_columns: int = 20
    # Factor by which the mixture's normalised cut may exceed the vote's, since its borders are smoother.
    mixture_cut_allowance: float = 1.35

    # ---- Rows, by subspace (by_subspaces.py)
    # LSR's ridge penalty, in mean eigenvalues of the unit rows' scatter, and the coefficients kept for each row.
    subspace_ridge: float = 0.25
    subspace_neighbours: int = 8
    # Gains in log-likelihood, in nats per table cell: one that only flat clusters give, and one beyond chance.
    decisive_gain: float = 0.15
    significant_gain: float = 0.05

    # ---- Images (by_gradients.py)
    # One graph for each of LSR's ridge penalties and each number of coefficients kept.
    image_ridges: tuple[float, ...] = (0.1, 0.7)
    image_neighbours: tuple[int, ...] = (3, 5, 8)
    # Score per nat of the entropy of the cluster sizes, and per unit log of their number.
    balance_weight: float = 0.3
    # A graph's clusters are accepted without trying other features above this separation; see `SpectralCut`.
    clear_separation: float = 10.0

    # ---- Choosing the count (stability.py)
    # The most rows in each of the two halves.
    half_samples: int = 1500
    # A count's score is its replicability times its modularity, times its eigengap to the first power, and over the
    # count to the second per dimension.
    eigengap_exponent: float = 0.5
    count_exponent: float = 0.35

    # ---- Testing for structure (structure.py)
    # Rows that are tested at first, and the most null samples.
    structure_samples: int = 600
    null_samples: int = 5
    # There are clusters if the cut cost ratio is under the first, and they are clear if it is under the second.
    structure_ratio: float = 0.88
    clear_ratio: float = 0.65
