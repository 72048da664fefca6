# Clustering without parameters; see docs/methods/clustering.md.
task: clustering
_target_: alignlab.solvers.clustering.auto.AutoClustering
# Of more samples than this, so many are clustered and the rest join them.
landmarks: 8000
