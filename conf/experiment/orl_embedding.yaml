# @package _global_
# Ten people drawn from ORL, embedded and then clustered by affinity propagation.
defaults:
  - override /data: orl_embedding
  - override /model: alle
