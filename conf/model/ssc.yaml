# Sparse subspace clustering.
task: clustering
_target_: alignlab.solvers.clustering.ssc.SSC
penalty: 0.02
rounds: 100  # iterations of ADMM
keep: 6  # coefficients of each sample that enter the graph; null for all
device: auto
