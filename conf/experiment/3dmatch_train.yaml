# @package _global_
# Trains on 3DMatch's training split if you have it, and otherwise on the three tuning scenes; tests as 3dmatch does.
defaults:
  - override /data: 3dmatch_train
  - override /model: cylinder_net

task:
  scoring:
    processes: null
  headline:
    [inlier_ratio, feature_match_recall, recall_scene_mean, rotation_error_of_right, translation_error_of_right]
