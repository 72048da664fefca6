"""scikit-learn's k-means with ten starts, and scikit-network's Leiden on a graph of 15 neighbours."""

from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from benchmarks.speed.peers import CLUSTERS


def cluster(rows: Any, count: int) -> Any:
    return KMeans(count, n_init=10, random_state=0).fit_predict(rows)


def cluster_unaided(rows: Any) -> Any:
    from sknetwork.clustering import Leiden

    graph = sparse.csr_matrix(kneighbors_graph(rows, 15))
    return Leiden(random_state=0).fit_predict(graph.maximum(graph.T))


def cluster_words(counts: Any, count: int) -> Any:
    """Latent semantic analysis (LSA): 100 components of tf-idf, at unit length."""
    components = TruncatedSVD(100, random_state=0).fit_transform(TfidfTransformer().fit_transform(counts))
    return cluster(normalize(components), count)


def cluster_model(folder: Path, rows: Any) -> Any:
    return joblib.load(folder / "peer.joblib").predict(rows)


def cluster_script(folder: Path) -> None:
    _write(folder, cluster(pd.read_csv(folder / "rows.csv").to_numpy(), CLUSTERS))


def cluster_unaided_script(folder: Path) -> None:
    _write(folder, cluster_unaided(pd.read_csv(folder / "rows.csv").to_numpy()))


def cluster_words_script(folder: Path) -> None:
    _write(folder, cluster_words(sparse.load_npz(folder / "rows.npz"), CLUSTERS))


def cluster_model_script(folder: Path) -> None:
    _write(folder, cluster_model(folder, pd.read_csv(folder / "rows.csv", header=None).to_numpy()))


def _write(folder: Path, labels: Any) -> None:
    pd.Series(labels, name="cluster").to_csv(folder / "peer.csv")
