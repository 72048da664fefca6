# Adaptive LLE of the images' pixels, then affinity propagation; see docs/methods/scenes.md.
task: scenes
_target_: alignlab.solvers.scenes.image_clusters.ImageClusters
embedding:
  _target_: alignlab.solvers.scenes.embedding.Embedding
  # anchored, linear, collapsed or nonzero; or pca, as a baseline.
  method: anchored
  dimensions: 9
  anchor: 1.0
damping: 0.5
final_damping: 0.7
