# @package _global_
# Fragments of rooms that overlap by over 30%, the source put in a random pose. There is nothing to train on.
defaults:
  - override /data: 3dmatch
  - override /model: auto_register

task:
  scoring:
    processes: null
  headline: [recall_scene_mean, recall, refined_recall_scene_mean, sure, sure_but_wrong, milliseconds]
