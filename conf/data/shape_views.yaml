defaults:
  - /task/merging
  - _self_

_target_: alignlab.datamodules.shape_views.ShapeViews
shapes: 3
scans: 6
points: 3000
test_seed: ${test_seed}
test_scenes: ${budget.merging.scenes}
test_scans: ${budget.merging.scans}
