# @package _global_
# All 20 objects, each seen from 72 angles.
defaults:
  - override /data: coil20_subsets
  - override /model: auto_cluster
