# @package _global_
defaults:
  - small
  - override /optimizer: sgd
  - override /scheduler: cosine
  - override /callbacks: [bare, counting]
  - override /logger: [bare, csv]
  - _self_

optimizer:
  lr: 0.5
hydra:
  run:
    dir: runs/seed${seed}
  sweep:
    dir: sweeps/${task.name}
