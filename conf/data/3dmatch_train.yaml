defaults:
  - 3dmatch
  - base/scan_training@_here_
  - _self_

_target_: alignlab.datamodules.three_d_match_training.ThreeDMatchTraining
# To test on. null takes all eight with the training split, and without it the five reporting scenes.
scenes: null
