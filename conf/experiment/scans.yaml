# @package _global_
# Partly overlapping scans with known poses, the source put in a random pose. There is nothing to train on.
defaults:
  - override /data: scans
  - override /model: auto_register

task:
  scoring:
    processes: null
