defaults:
  - base/paired_sets@_here_
  - base/places@places
  - _self_

_target_: alignlab.datamodules.coil20_pairs.Coil20Pairs
form: images  # or mat, or any
size: [32, 32]
pairs: [[1, 2], [1, 3], [1, 4], [1, 7], [1, 9], [1, 13]]
anchors: 5
tolerance: 20
