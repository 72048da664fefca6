defaults:
  - base/paired_sets@_here_
  - _self_

_target_: alignlab.datamodules.two_curves.TwoCurves
pairs: [spiral to arc]
# The paper's samples 10, 70 and 130.
anchors: [9, 69, 129]
tolerance: 5
# The anchors are fixed and the curves are short, so every budget does the same.
draws: 1
most_samples: null
