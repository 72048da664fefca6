# @package _global_
# Ordinary photos, as DINOv2's embeddings. It needs the extra `dinov2`, or data.features=pixels.
defaults:
  - override /data: photos
  - override /model: auto_cluster
