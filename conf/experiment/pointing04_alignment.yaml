# @package _global_
# Each person against the next, scored by the pan.
defaults:
  - override /data: pointing04
  - override /model: glma
