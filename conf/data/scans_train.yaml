defaults:
  - scans
  - base/scan_training@_here_
  - _self_

_target_: alignlab.datamodules.scans.ScansTraining
# A list of names; null takes the last tenth of the scenes.
test_scenes: null
