# @package task
name: scenes
scoring:
  _target_: alignlab.lightning_modules.scenes.SceneScoring
figures:
  _target_: alignlab.reports.scenes.SceneFigures
# The metrics that comparison tables show. Classifiers have the second, and embeddings the last two.
headline: [accuracy, estimate, silhouette, clusters]
