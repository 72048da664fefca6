defaults:
  - /task/merging
  - base/places@places
  - _self_

_target_: alignlab.datamodules.three_d_match_scenes.ThreeDMatchScenes
# As in 3dmatch.yaml: all, tuning, reporting, or a list.
scenes: all
test_seed: ${test_seed}
test_scenes: ${budget.merging.scenes}
test_scans: ${budget.merging.scans}
