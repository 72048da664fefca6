# Correlation adaptive subspace segmentation: the trace lasso.
task: clustering
_target_: alignlab.solvers.clustering.cass.CASS
penalty: 0.02
solver: batched  # or polished, or exact
keep: 6  # coefficients of each sample that enter the graph; null for all
device: auto
