# @package _global_
# Trains on resampled pairs, cropped pairs and pairs that are both, in turn; tests on the last kind.
defaults:
  - override /data: modelnet40
  - override /model: ma_ce_partial

data:
  classes: posed
  batch_size: 8
  pairs:
    resample: true
    keep: 0.7
  training_pairs:
    - {keep: 1.0}
    - {resample: false}
    - {}
    - {resample: false}
