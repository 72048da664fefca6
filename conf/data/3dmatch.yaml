defaults:
  - /task/registration
  - base/places@places
  - _self_

_target_: alignlab.datamodules.three_d_match.ThreeDMatch
benchmark: 3DMatch
# all, tuning, reporting, or a list such as [kitchen,study]. Only the tuning scenes may guide a setting.
scenes: all
seed: ${seed}
test_pairs: ${budget.registration.test_pairs}
eval_batch_size: 64
