"""LSR's coefficients in NumPy, for several penalties at once. The estimator `LSR` would make `auto` import torch."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from alignlab.solvers.clustering.common.affinity import Array


def lsr_coefficients(features: Array, ridges: Sequence[float]) -> Iterator[Array]:
    """For each ridge a matrix (n, n), whose row i is the ridge regression of sample i on the others.

    It factorises the smaller of the two Gram matrices of the features (n, d).
    """
    is_wide = features.shape[1] >= len(features)
    gram = features @ features.T if is_wide else features.T @ features
    for ridge in ridges:
        factor = linalg.cholesky(gram + ridge * np.eye(len(gram), dtype=gram.dtype), lower=True)
        if is_wide:
            # LAPACK fills only the lower triangle of the inverse.
            inverse = linalg.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0]
            coefficients = (inverse + inverse.T) / -inverse.diagonal()[:, None]
        else:
            # The hat matrix H, and then the leave-one-out identity c_ij = H_ij / (1 - H_ii).
            whitened = linalg.solve_triangular(factor, features.T, lower=True)
            coefficients = whitened.T @ whitened
            coefficients /= 1 - coefficients.diagonal()[:, None]
        np.fill_diagonal(coefficients, 0)
        yield coefficients
