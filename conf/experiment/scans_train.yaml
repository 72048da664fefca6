# @package _global_
# Trains, validates and tests on different scenes of your own: folders with a pairs.json or a poses.json.
defaults:
  - 3dmatch_train
  - override /data: scans_train
