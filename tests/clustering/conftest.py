import numpy as np
import pytest

from alignlab.datamodules.lit_surfaces import LitSurfaces


@pytest.fixture
def subspaces():
    """Shuffled rows from random subspaces, and their labels."""

    def make(count=3, rank=3, width=20, each=15, noise=0.01, seed=0):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(np.repeat(np.arange(count), each))
        bases = np.linalg.qr(rng.normal(size=(count, width, rank)))[0]
        rows = np.einsum("nwr,nr->nw", bases[labels], rng.normal(size=(len(labels), rank)))
        return rows + noise * rng.normal(size=rows.shape), labels

    return make


@pytest.fixture(scope="session")
def surfaces():
    """Images of three surfaces under 24 lights each, and their labels."""
    problem = LitSurfaces(classes=3).test_problem(0)
    return problem["samples"], problem["labels"]
