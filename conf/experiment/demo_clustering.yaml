# @package _global_
# Built-in surfaces under random lights: no download, and short at any budget.
defaults:
  - override /data: lit_surfaces
  - override /model: auto_cluster
