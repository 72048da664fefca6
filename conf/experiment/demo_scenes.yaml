# @package _global_
# Built-in drawings of four kinds of scene: no download, and short at any budget.
defaults:
  - override /data: drawn_scenes
  - override /model: dense
