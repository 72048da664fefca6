# What the clustering datasets share; see ClassSubsets.
defaults:
  - /task/clustering
  - _self_

seed: ${seed}
subsets: ${budget.clustering.subsets}
most_classes: ${budget.clustering.classes}
samples_per_class: ${budget.clustering.samples_per_class}
