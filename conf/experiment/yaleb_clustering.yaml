# @package _global_
# Faces of 5, 10, 20 and all 38 people, under up to 64 lights.
defaults:
  - override /data: yaleb_subsets
  - override /model: auto_cluster
