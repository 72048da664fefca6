# @package _global_
# The paper's two curves: no download, and short at any budget.
defaults:
  - override /data: two_curves
  - override /model: auto_align
