"""The constants that shape `auto`'s answer. Tolerances and block sizes stay beside the code that needs them.

Unless its comment says otherwise, a value was set by hand while watching scores on the development data: ORL, Yale B,
AR, COIL-20, Pointing'04 and scikit-learn's digits for images; single-cell tables, scikit-learn's small tables, and
synthetic blobs and subspaces for rows. So none of those sets is held out.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # ---- Limits (set by hand, for time and memory)
    # Clusters that may be asked for.
    max_clusters: int = 1000

    # ---- Recognising images (preprocess.py)
    # Pixels. Smaller images have too few for their gradients to say more than their values do.
    min_image_side: int = 12
    # Long side over short side, of the shapes tried for a flattened image.
    max_aspect_ratio: float = 3
    # One minus the correlation of adjacent pixels, above which the data is not an image.
    max_decorrelation: float = 0.9
    # Correlation by which values one image row apart must exceed those a half or a third of a row apart.
    min_row_periodicity: float = 0.1
    # Images are transposed if that multiplies their left-right asymmetry by less than this.
    transpose_asymmetry_ratio: float = 0.8

    # ---- Scaling columns (preprocess.py)
    # Largest over median standard deviation, above which standardised columns are tried too.
    max_spread_ratio: float = 5

    # ---- Histograms of oriented gradients (hog.py)
    # Pixels. Larger images are reduced to about the area of a square of this side.
    image_side: int = 32
    # Bins over the full circle. It must be even, so that mirroring permutes the bins.
    orientation_bins: int = 12
    # Standard deviations of the Gaussian windows: in output pixels when reducing, and in cells when pooling.
    resize_sigma: float = 0.4
    pooling_sigma: float = 0.5

    # ---- Comparing graphs (candidates.py, __init__.py); "separation" is defined by `SpectralCut`
    # Separation above which a graph's clusters are accepted without trying another model.
    clear_separation: float = 10.0
    # Factor by which one separation must exceed another to overrule it.
    separation_margin: float = 1.5
    # Restarts of k-means on each spectral embedding.
    k_means_restarts: int = 3
    # Fraction of the labels' variance. If gradients leave more than this unexplained, the images count as noisy.
    max_unexplained_variance: float = 0.5
    # Log eigengap of the pixels' graph above which its count replaces the gradients' count.
    decisive_eigengap: float = 2.0

    # ---- Images, by their gradients (by_gradients.py)
    # Pixels a side of a cell at each scale, and each scale's fraction of a feature vector's squared length.
    cell_sizes: tuple[int, ...] = (2, 4)
    cell_weights: tuple[float, ...] = (0.7, 0.3)
    # LSR's ridge penalties, for feature vectors of unit length.
    image_ridges: tuple[float, ...] = (0.1, 0.7)
    # Coefficients kept for each image, one graph for each.
    image_neighbours: tuple[int, ...] = (3, 5, 8, 12)
    # Of those, the graph whose separation decides whether mirror images are tried.
    mirror_test_neighbours: int = 8
    # Score per nat of the entropy of the cluster sizes.
    balance_weight: float = 0.2
    # The graphs whose eigengaps suggest counts, as (with mirror images, coefficients kept).
    counting_graphs: tuple[tuple[bool, int], ...] = ((True, 5), (True, 8), (False, 5))
    # Added to the Laplacian's eigenvalues (0 to 2) before their logs are compared; each suggests one count.
    eigengap_offsets: tuple[float, ...] = (0.003, 0.03, 0.2)
    # A count k costs (unexplained variance + offset) / k^exponent. Chosen on subsets of face, object and digit sets.
    count_cost_offset: float = 0.1
    count_cost_exponent: float = 0.3

    # ---- Rows, by distance (by_distances.py)
    # Nearest neighbours, one graph for each, ascending.
    distance_neighbours: tuple[int, ...] = (5, 10, 20)
    # An edge weighs at least exp(-this), so that outliers stay connected.
    max_edge_exponent: float = 10
    # Clusters. While counting, neighbourhoods are kept small enough for a short table to show this many.
    clusters_assumed_when_counting: int = 5
    # Log eigengap below which the count is checked against one that favours few, elongated clusters.
    weak_eigengap: float = 0.7
    # The eigenvalue offset of that second count.
    elongated_eigengap_offset: float = 1e-4
    # Mean copies of a row, from which no mixture is fitted, since the mixture ignores sample weights.
    max_mean_copies: float = 1.1
    # Factor by which a Gaussian mixture's normalised cut may exceed the graph's: its borders are smoother.
    gaussian_cut_allowance: float = 1.35
    # Nearest landmarks that vote on the label of a sample that is not one.
    voting_neighbours: int = 7

    # ---- Rows, by subspace (by_subspaces.py)
    # The smaller of LSR's two ridge penalties, for rows of unit length. The larger follows from the table's shape.
    subspace_ridge: float = 0.1
    # Coefficients kept for each row, one graph for each, ascending.
    subspace_neighbours: tuple[int, ...] = (5, 10)
    # Columns. With fewer, the rows' directions form chains, whose cuts look well separated whatever the data.
    min_subspace_columns: int = 8
    # Gains in log-likelihood, in nats per table cell: one that only flat clusters give, one beyond chance, and a tie.
    decisive_gain: float = 0.15
    significant_gain: float = 0.01
    negligible_gain: float = 0.001
    # Separation of the clusters by distance below which they count as no structure at all.
    no_structure_separation: float = 1
    # Largest over smallest noise variance of the components, above which their flatness is distrusted.
    max_noise_ratio: float = 10
    # Factor by which a mixture of subspaces' normalised cut may exceed the graph's, unless its gain is decisive.
    subspace_cut_allowance: float = 1.2

    # ---- Mixtures of probabilistic PCA (mixture.py)
    # Least variance of a component, as a fraction of the mean column variance: usually; for a table narrower than
    # `min_subspace_columns`, where subspaces lie close together; and once the clusters are known to be flat.
    variance_floor: float = 0.02
    narrow_variance_floor: float = 0.002
    final_variance_floor: float = 1e-6
    # Samples that a component needs for each principal axis.
    samples_per_axis: int = 3
    # EM runs for (this / columns) iterations, within the range below (set by hand, for time).
    em_iterations_times_columns: int = 2000
    em_iteration_range: tuple[int, int] = (2, 100)


SETTINGS = Settings()
