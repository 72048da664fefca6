# @package _global_
# Faces of 10, 20, 30 and all 100 people, with expressions, lights, sunglasses and scarves.
defaults:
  - override /data: ar_subsets
  - override /model: auto_cluster
