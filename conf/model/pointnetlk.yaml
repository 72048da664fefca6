# PointNetLK (Aoki et al. 2019), as in its authors' code, but trained from scratch rather than from a classifier.
task: registration
_target_: alignlab.lightning_modules.registration.pointnetlk.PointNetLkModule
network:
  _target_: alignlab.networks.pointnetlk.PointNetLk
  widths: [64, 64, 64, 128, 1024]
  iterations: 10
  # In validation and testing; null takes `iterations`.
  test_iterations: 20
  twist_step: 0.01
pose_weight: 16
# The squared feature residual is summed over the features and the batch; false averages it.
sum_feature_loss: true
# Of larger clouds it takes a sample, in training and testing alike: that is the density at which it is trained.
inference:
  most_points: 5000
  sample_points: 1024
learning_rate: 0.001
schedule: ${budget.registration.schedule}
max_gradient_norm: 1.0
