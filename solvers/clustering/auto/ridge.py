"""LSR in NumPy. The estimator `LSR` would make `auto` import torch."""

import numpy as np
from scipy import linalg

from alignlab.solvers.clustering.common.affinity import Array


class Lsr:
    """A matrix (n, n) to be sliced, whose row i is the ridge regression of sample i on the others.

    It factorises the smaller of the two Gram matrices of the features (n, d), which is `gram` if that is given. Of tall
    features the matrix is not stored: c_ij = H_ij / (1 - H_ii), from the hat matrix H = W W' of the whitened features.
    """

    def __init__(self, features: Array, ridge: float, gram: Array | None = None) -> None:
        self.features, self.is_wide = features, features.shape[1] >= len(features)
        self.gram = (features @ features.T if self.is_wide else features.T @ features) if gram is None else gram
        self.factor = linalg.cholesky(self.gram + ridge * np.eye(len(self.gram), dtype=features.dtype), lower=True)
        if self.is_wide:
            # LAPACK fills only the lower triangle of the inverse.
            inverse = linalg.get_lapack_funcs("potri", [self.factor])(self.factor, lower=True)[0]
            self._stored = (inverse + inverse.T) / -inverse.diagonal()[:, None]
            np.fill_diagonal(self._stored, 0)
        else:
            self._stored = linalg.solve_triangular(self.factor, features.T, lower=True).T

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: slice) -> Array:
        block = self._stored[rows]
        if self.is_wide:
            return block
        coefficients = (block / (1 - np.vecdot(block, block)[:, None])) @ self._stored.T
        np.fill_diagonal(coefficients[:, rows], 0)
        return coefficients

    def weights(self, targets: Array) -> Array:
        """Those of the ridge regression from the features to the targets (n, t)."""
        if self.is_wide:
            return self.features.T @ linalg.cho_solve((self.factor, True), targets)
        return linalg.cho_solve((self.factor, True), self.features.T @ targets)
