# Clustering without parameters; see docs/methods/clustering.md.
task: clustering
_target_: alignlab.solvers.clustering.auto.AutoClustering
# Of more samples than this, so many are clustered and the rest join them.
landmarks: 5000
# solvers/clustering/auto/settings.py explains these.
settings:
  images: true
  standardise: true
  whiten: true
  communities: true
  mixture: true
  subspaces: true
  max_spread_ratio: 5.0
  plain_ratio_factor: 1.15
  components: 50
  angle_dimensions: 6.0
  max_neighbours: 40
  neighbour_factors: [0.5, 2.0]
  max_mixture_columns: 20
  mixture_cut_allowance: 1.35
  subspace_ridge: 0.25
  subspace_neighbours: 8
  decisive_gain: 0.15
  significant_gain: 0.05
  image_ridges: [0.1, 0.7]
  image_neighbours: [3, 5, 8]
  balance_weight: 0.3
  clear_separation: 10.0
  half_samples: 1500
  eigengap_exponent: 0.5
  count_exponent: 0.35
  structure_samples: 600
  null_samples: 5
  structure_ratio: 0.88
  clear_ratio: 0.65
