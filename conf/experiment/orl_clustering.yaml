# @package _global_
# Faces of 10, 20 and all 40 people, in varied poses.
defaults:
  - override /data: orl_subsets
  - override /model: auto_cluster
