defaults:
  - /task/registration
  - base/places@places
  - _self_

_target_: alignlab.datamodules.scans.Scans
test_seed: ${test_seed}
rotated: true
# Of the pairs that are made from a poses.json.
min_overlap: 0.1
test_pairs: ${budget.registration.test_pairs}
eval_batch_size: 16
# {degrees: 5, distance: 2} replaces the rule of right that pairs.json gives.
right: null
