# Locally linear embedding (Roweis and Saul 2000) of the images' pixels, then affinity propagation.
task: scenes
_target_: alignlab.solvers.scenes.image_clusters.ImageClusters
embedding:
  _target_: alignlab.solvers.scenes.embedding.Embedding
  method: lle
  dimensions: 9
  neighbours: 10
final_damping: 0.7
