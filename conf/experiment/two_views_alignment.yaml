# @package _global_
# Two views of labelled samples, from a folder of .npz files. A match is right in the same class.
defaults:
  - override /data: two_views
  - override /model: auto_align
