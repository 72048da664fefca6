defaults:
  - base/class_subsets@_here_
  - base/places@places
  - _self_

_target_: alignlab.datamodules.class_subsets.DatasetSubsets
dataset:
  _target_: hydra.utils.get_object
  path: alignlab.datamodules.ar.AR
form: any  # or mat, or images
size: [32, 32]
classes: [10, 20, 30, 100]
