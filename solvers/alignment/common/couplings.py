"""Optimal transport. A coupling T (m, n) says how much of each x's mass goes to each y.

`within_x` (m, m) and `within_y` (n, n), or Gx and Gy in formulas, are the distances within each set. POT is imported
on first use, because it loads PyTorch.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from alignlab.core.alignment import NEAR_FRACTION, Matrix, Rows
from alignlab.core.errors import InputError
from alignlab.core.graphs import geodesics, neighbour_graph
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.maps import NeighbourMap, inner_products, leading_coordinates

_MAX_PIVOTS = 10**8
# Of the common coordinates.
_DIMENSIONS = 10
# The k neighbours of a scaled graph are chosen among k times this many. It helps FGW on COIL-20 by about 4 degrees.
_CANDIDATES_PER_NEIGHBOUR = 5
# The entropic epsilon of `entropic_relaxation`, as a fraction of the coupling's cost. Set by hand.
_EPSILON_PER_COST = 0.25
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
    """`signature_cost` on the quantiles of each sample's geodesics to all others, which needs no anchors."""
    return signature_cost(*(np.quantile(within, _QUANTILES, axis=1).T for within in (within_x, within_y)))


def pin_anchors(cost: Matrix, anchors: Rows) -> Matrix:
    """A cost that forces each anchor's match: zero for the pair, and prohibitive in the rest of its row and column."""
    cost, prohibitive = cost.copy(), 100 * (cost.max() + 1)
    cost[anchors[:, 0]] += prohibitive
    cost[:, anchors[:, 1]] += prohibitive
    cost[anchors[:, 0], anchors[:, 1]] = 0
    return cost


def exact_transport(cost: Matrix, x_mass: Matrix, y_mass: Matrix) -> Matrix:
    """The coupling of least total cost."""
    import ot

    return checked_coupling(ot.emd(x_mass, y_mass, cost, numItermax=_MAX_PIVOTS))


def entropic_transport(cost: Matrix, epsilon: float) -> Matrix:
    """Entropy-regularised transport between uniform masses, by Sinkhorn's iteration."""
    import ot

    # Shifting a row or column leaves the optimum alone. With a zero in each, none can underflow in the exponential.
    cost = cost - cost.min(axis=1, keepdims=True)
    cost -= cost.min(axis=0)
    return checked_coupling(
        ot.sinkhorn(*map(uniform, cost.shape), cost, epsilon, numItermax=100, stopThr=1e-6, warn=False)
    )


def quick_transport(cost: Any, epsilon: float, iterations: int = 30) -> Any:
    """A few of Sinkhorn's iterations in the cost's own precision, for loops that need no convergence at each step."""
    kernel = cost.min(axis=1, keepdims=True) - cost
    kernel -= kernel.max(axis=0)
    # Smaller entries would become subnormal in single precision, which is slow.
    np.exp(np.maximum(kernel / epsilon, -30, out=kernel), out=kernel)
    rows = np.ones(len(cost), kernel.dtype)
    for _ in range(iterations):
        columns = 1 / (rows @ kernel) / cost.shape[1]
        rows = 1 / (kernel @ columns) / cost.shape[0]
    return rows[:, None] * kernel * columns


def fused_transport(
    cost: Matrix, within_x: Matrix, within_y: Matrix, alpha: float, start: Matrix, iterations: int
) -> Matrix:
    """A local minimum of the fused Gromov-Wasserstein loss <`fused_cost`, T>, from `start` and with its marginals."""
    import ot

    masses = start.sum(axis=1), start.sum(axis=0)
    settings: dict[str, Any] = {
        "max_iter": iterations,
        "tol_rel": 1e-3,
        "numItermaxEmd": _MAX_PIVOTS,
        "symmetric": True,
    }
    return checked_coupling(
        ot.gromov.fused_gromov_wasserstein(cost, within_x, within_y, *masses, alpha=alpha, G0=start, **settings)
    )


def fused_cost(linear: Matrix, within_x: Matrix, within_y: Matrix, alpha: float, coupling: Matrix) -> Matrix:
    """Each pair's cost (m, n) under the fused Gromov-Wasserstein loss, at this coupling."""
    return (1 - alpha) * linear + alpha * distortion(within_x, within_y, coupling)


def distortion(within_x: Matrix, within_y: Matrix, coupling: Matrix) -> Matrix:
    """For each pair (i, j), the sum of (Gx_ik - Gy_jl)^2 T_kl. Its mean under T is the Gromov-Wasserstein loss."""
    marginal_terms = (within_x**2 @ coupling.sum(axis=1))[:, None] + within_y**2 @ coupling.sum(axis=0)
    # An exact coupling has fewer than m + n entries, which pays for a sparse product if it is large.
    is_sparse = len(coupling) > 200 and np.count_nonzero(coupling) < sum(coupling.shape)
    return marginal_terms - 2 * (within_x @ ((csr_array(coupling) if is_sparse else coupling) @ within_y))


def checked_coupling(coupling: Matrix) -> Matrix:
    """POT only warns when it fails, and returns zeros or NaN."""
    if not (abs(coupling.sum() - 1) < 1e-3 and coupling.sum(axis=1).all() and coupling.sum(axis=0).all()):
        raise InputError("optimal transport failed on these samples: the coupling leaves some of them out")
    return coupling


def classical_mds(within: Matrix) -> Matrix:
    """Classical multidimensional scaling. On geodesics this is Isomap."""
    return leading_coordinates(inner_products(within), _DIMENSIONS)


def barycentric_projection(coupling: Matrix, y_values: Matrix) -> Matrix:
    """For each x, the mean of `y_values`, weighted by its row of the coupling."""
    return coupling @ y_values / coupling.sum(axis=1, keepdims=True)


def mass_near_matches(coupling: Matrix, within_y: Matrix, matches: Rows) -> Matrix:
    """Shape (m, 1): the fraction of each x's mass that goes to the `NEAR_FRACTION` of Y nearest to its match."""
    near = within_y <= np.quantile(within_y, NEAR_FRACTION, axis=1, keepdims=True)
    return (coupling * near[matches]).sum(axis=1, keepdims=True) / coupling.sum(axis=1, keepdims=True)


def entropic_relaxation(cost: Matrix, coupling: Matrix) -> Matrix:
    """A soft coupling that shows each x's other likely matches. The more `coupling` costs, the larger the epsilon."""
    import ot

    # Sinkhorn's iteration is slow at a small epsilon, unless it starts from the exact potentials.
    potentials = ot.emd(*map(uniform, cost.shape), cost, numItermax=_MAX_PIVOTS, log=True)[1]
    epsilon = max(_EPSILON_PER_COST * float((cost * coupling).sum()), 1e-9)
    return entropic_transport(cost - potentials["u"][:, None] - potentials["v"], epsilon)


def coupled_space(
    x: Matrix, y: Matrix, within_y: Matrix, coupling: Matrix, cost: Matrix, choice: str = ""
) -> CommonSpace:
    """Places Y by classical scaling of its geodesics, and X by barycentric projection onto those coordinates."""
    y_coordinates = classical_mds(within_y)
    confidence = mass_near_matches(entropic_relaxation(cost, coupling), within_y, coupling.argmax(axis=1))
    maps = NeighbourMap(x, barycentric_projection(coupling, y_coordinates)), NeighbourMap(y, y_coordinates)
    return CommonSpace(*maps, NeighbourMap(x, confidence), choice)
