# @package _global_
# Two measurements of the same cells, with no anchors.
defaults:
  - override /data: cells
  - override /model: auto_align
