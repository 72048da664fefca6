defaults:
  - /task/registration
  - base/places@places
  - _self_

_target_: alignlab.datamodules.three_d_match.ThreeDMatch
benchmark: 3DMatch
# all, tuning, reporting, or a list such as [kitchen,study]. Only the tuning scenes may guide a setting.
scenes: all
test_seed: ${test_seed}
# false leaves the source as it is stored, which is the protocol of most papers.
rotated: true
test_pairs: ${budget.registration.test_pairs}
eval_batch_size: 64
