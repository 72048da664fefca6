# @package _global_
# Two people's 181 head poses. The data must be fetched by hand.
defaults:
  - override /data: facepix
  - override /model: glma
