"""What the transport methods share. A coupling T (m, n) says how much of each x goes to each y.

POT is imported on first use, because it loads PyTorch.
"""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.alignment import NEAR_SHARE, Matrix, Rows
from alignlab.core.errors import InputError
from alignlab.core.graphs import geodesics, neighbour_graph
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.maps import NeighbourMap, inner_products, leading_coordinates

_MOST_PIVOTS = 10**8
_DIMENSIONS = 10
_CANDIDATES_PER_NEIGHBOUR = 5
_BLUR_PER_COST = 0.25
_QUANTILES = np.linspace(0, 1, 50)


def uniform(count: int) -> Matrix:
    return np.full(count, 1 / count)


def unit_geodesics(rows: Matrix, k: int, scaled: bool = True) -> Matrix:
    """The geodesics between all samples, over their mean."""
    lengths = geodesics(neighbour_graph(rows, k, scaled, candidates=_CANDIDATES_PER_NEIGHBOUR * k * scaled))
    return lengths / lengths.mean()


def signature_cost(to_x_anchors: Matrix, to_y_anchors: Matrix) -> Matrix:
    """The mean squared difference between samples' geodesics to the anchors, which are (m, l) and (n, l)."""
    return cdist(to_x_anchors, to_y_anchors, "sqeuclidean") / max(1, to_x_anchors.shape[1])


def profile_cost(within_x: Matrix, within_y: Matrix) -> Matrix:
    """The same between the quantiles of samples' geodesics to all others, which needs no anchors."""
    return signature_cost(*(np.quantile(within, _QUANTILES, axis=1).T for within in (within_x, within_y)))


def pinned(cost: Matrix, anchors: Rows) -> Matrix:
    """The cost with each anchor free, and the rest of its row and column prohibitive."""
    cost, prohibitive = cost.copy(), 100 * (cost.max() + 1)
    cost[anchors[:, 0]] += prohibitive
    cost[:, anchors[:, 1]] += prohibitive
    cost[anchors[:, 0], anchors[:, 1]] = 0
    return cost


def transport(cost: Matrix, x_mass: Matrix, y_mass: Matrix) -> Matrix:
    """The coupling of least total cost."""
    import ot

    return checked(ot.emd(x_mass, y_mass, cost, numItermax=_MOST_PIVOTS))


def soft_transport(cost: Matrix, blur: float) -> Matrix:
    """Entropic transport between uniform masses."""
    import ot

    # With a zero in each row and column, none of them can underflow as a whole.
    cost = cost - cost.min(axis=1, keepdims=True)
    cost -= cost.min(axis=0)
    return checked(ot.sinkhorn(*map(uniform, cost.shape), cost, blur, numItermax=100, stopThr=1e-6, warn=False))


def fused_descent(cost: Matrix, within_x: Matrix, within_y: Matrix, alpha: float, start: Matrix, steps: int) -> Matrix:
    """Descend on (1 - alpha) <cost, T> + alpha `distortion`, keeping the masses of `start`."""
    import ot

    masses = start.sum(axis=1), start.sum(axis=0)
    settings: dict[str, Any] = {"max_iter": steps, "tol_rel": 1e-3, "numItermaxEmd": _MOST_PIVOTS, "symmetric": True}
    return checked(
        ot.gromov.fused_gromov_wasserstein(cost, within_x, within_y, *masses, alpha=alpha, G0=start, **settings)
    )


def distortion(within_x: Matrix, within_y: Matrix, coupling: Matrix) -> Matrix:
    """For each pair (i, j), the sum over i', j' of (Gx_ii' - Gy_jj')^2 T_i'j'. Its mean under T is Gromov's loss."""
    own = (within_x**2 @ coupling.sum(axis=1))[:, None] + within_y**2 @ coupling.sum(axis=0)
    return own - 2 * within_x @ coupling @ within_y


def checked(coupling: Matrix) -> Matrix:
    """POT only warns when it fails, and returns zeros or NaN."""
    if not (abs(coupling.sum() - 1) < 1e-3 and coupling.sum(axis=1).all() and coupling.sum(axis=0).all()):
        raise InputError("optimal transport failed on these samples: the coupling leaves some of them out")
    return coupling


def coordinates_of(within: Matrix) -> Matrix:
    """Classical scaling of geodesics."""
    return leading_coordinates(inner_products(within), _DIMENSIONS)


def carried(coupling: Matrix, y_values: Matrix) -> Matrix:
    """For each x, the mean of the values of the y that it goes to."""
    return coupling @ y_values / coupling.sum(axis=1, keepdims=True)


def share_near(coupling: Matrix, within_y: Matrix, matches: Rows) -> Matrix:
    """A column: how much of each x goes to the samples of Y near its match."""
    near = within_y <= np.quantile(within_y, NEAR_SHARE, axis=1, keepdims=True)
    return (coupling * near[matches]).sum(axis=1, keepdims=True) / coupling.sum(axis=1, keepdims=True)


def plausible(cost: Matrix, coupling: Matrix) -> Matrix:
    """Where else each x might go: the coupling of this cost, blurred in proportion to what `coupling` pays."""
    import ot

    # Sinkhorn's iteration is slow at a small blur, unless it starts from the exact potentials.
    potentials = ot.emd(*map(uniform, cost.shape), cost, numItermax=_MOST_PIVOTS, log=True)[1]
    blur = max(_BLUR_PER_COST * float((cost * coupling).sum()), 1e-9)
    return soft_transport(cost - potentials["u"][:, None] - potentials["v"], blur)


def coupled_space(
    x: Matrix, y: Matrix, within_y: Matrix, coupling: Matrix, cost: Matrix, choice: str = ""
) -> CommonSpace:
    """Y by its geodesics, and each x at the mean of where it goes."""
    y_coordinates = coordinates_of(within_y)
    confidence = share_near(plausible(cost, coupling), within_y, coupling.argmax(axis=1))
    maps = NeighbourMap(x, carried(coupling, y_coordinates)), NeighbourMap(y, y_coordinates)
    return CommonSpace(*maps, NeighbourMap(x, confidence), choice)
