# Deep Closest Point (Wang and Solomon 2019), as in its authors' code.
task: registration
_target_: alignlab.lightning_modules.registration.dcp.DcpModule
network:
  _target_: alignlab.networks.dcp.Dcp
  neighbours: 20
  edge_widths: [64, 64, 128, 256]
  width: 512
  heads: 4
  hidden: 1024
  # An edge holds the neighbour's coordinates; true gives it the offset to the neighbour.
  edge_offsets: false
# Squared errors are averaged over the entries of the rotation and of the translation; false sums them.
mean_pose_loss: true
# Of larger clouds it takes a sample, in training and testing alike: attention costs the square of the point count.
inference:
  most_points: 5000
  sample_points: 1024
learning_rate: 0.001
weight_decay: 0.0001
schedule: step
max_gradient_norm: 1.0
