defaults:
  - /task/clustering
  - base/places@places
  - _self_

_target_: alignlab.datamodules.labelled_tables.LabelledTables
sets: null  # all; or the names of some files, without .npz
samples_per_class: ${budget.clustering.samples_per_class}
seed: ${seed}
