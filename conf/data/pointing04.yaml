defaults:
  - base/paired_sets@_here_
  - base/places@places
  - _self_

_target_: alignlab.datamodules.pointing04.Pointing04
size: [32, 32]
tilts: [-15, 0, 15]
pairs: [[1, 2], [2, 3], [3, 4], [4, 5], [5, 6], [6, 7], [7, 8], [8, 9], [9, 10], [10, 11], [11, 12], [12, 13], [13, 14], [14, 15]]
anchors: 5
tolerance: 15
