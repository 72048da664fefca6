defaults:
  - base/paired_sets@_here_
  - base/places@places
  - _self_

_target_: alignlab.datamodules.two_views.TwoViews
pairs: all  # or the names of some files, without .npz
anchors: 20
