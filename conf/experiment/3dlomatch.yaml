# @package _global_
# The rooms of 3dmatch, in pairs that overlap by 10 to 30%.
defaults:
  - 3dmatch

data:
  benchmark: 3DLoMatch
