# Least squares regression.
task: clustering
_target_: alignlab.solvers.clustering.lsr.LSR
penalty: 0.1
keep: 6  # coefficients of each sample that enter the graph; null for all
device: auto
