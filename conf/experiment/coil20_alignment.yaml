# @package _global_
# obj1 against the paper's six objects. data.keep=48 thins each side to poses of its own.
defaults:
  - override /data: coil20_pairs
  - override /model: glma
