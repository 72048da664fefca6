defaults:
  - base/paired_sets@_here_
  - base/places@places
  - _self_

_target_: alignlab.datamodules.facepix.FacePix
size: [32, 32]
pairs: [[1, 2]]
anchors: 3
tolerance: 5
