# PRNet (Wang and Solomon 2019), as in its authors' code.
defaults:
  - dcp
  - _self_

_target_: alignlab.lightning_modules.registration.prnet.PrnetModule
network:
  _target_: alignlab.networks.prnet.Prnet
  iterations: 3
  keypoint_share: 0.5
  # Each layer finds its neighbours anew, in feature space; false keeps one graph, as DCP does.
  dynamic_graph: true
  # Of the leaky ReLUs; 0 makes them plain.
  negative_slope: 0.2
  # true keeps an iteration's loss from reaching the iterations before it.
  detach_iterations: false
discount: 0.9
cycle_weight: 0.1
feature_weight: 0.1
# The mean absolute difference of the global features; false takes the length of the difference.
mean_feature_loss: true
