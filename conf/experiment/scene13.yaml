# @package _global_
# 13 classes of scenes: 100 training images a class and the rest to test on, in random splits.
defaults:
  - override /data: scene13
  - override /model: dense
