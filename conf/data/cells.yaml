defaults:
  - base/paired_sets@_here_
  - base/places@places
  - _self_

_target_: alignlab.datamodules.cells.Cells
pairs: [scgem, snare]
anchors: 0
