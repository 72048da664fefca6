# What every dataset of single shapes starts from; see PairProtocol and ShapePairs.
defaults:
  - /task/registration
  - _self_

pairs:
  points: 1024
  noise: 0.01
  max_angle: 180
  per_axis: false
  max_shift: 0.5
  resample: false
  keep: 1.0
  outliers: 0.0
seed: ${seed}
test_seed: ${test_seed}
batch_size: 16
eval_batch_size: 32
steps_per_epoch: ${budget.registration.steps_per_epoch}
network_points: ${budget.registration.network_points}
validation_pairs: ${budget.registration.validation_pairs}
test_pairs: ${budget.registration.test_pairs}
