# @package _global_
defaults:
  - override /model: tiny

# The same on a CPU that computes in bfloat16.
trainer:
  precision: 32-true

data:
  training_shapes: 20
  test_shapes: 5
  batch_size: 4
  pairs:
    points: 64
  limits:
    epochs: 3
    steps_per_epoch: 3
    validation_pairs: 3
