"""What the clustering methods share: the estimator's base class, affinity graphs, spectral clustering, trace lasso."""
