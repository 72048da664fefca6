# @package task
name: clustering
scoring:
  _target_: alignlab.lightning_modules.clustering.ClusteringScoring
  # false makes the method estimate the number of clusters.
  give_count: true
  seed: ${seed}
figures:
  _target_: alignlab.reports.clustering.ClusteringFigures
headline: [accuracy, nmi, ari, seconds]
