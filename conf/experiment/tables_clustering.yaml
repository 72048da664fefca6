# @package _global_
# Labelled tables of many kinds: text, genes, cells, digits, measurements and embeddings.
defaults:
  - override /data: tables
  - override /model: auto_cluster
