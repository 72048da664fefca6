# Mixed attention and the correlation estimation network (He et al. 2022).
task: registration
_target_: alignlab.lightning_modules.registration.mixture.MixtureModule
network:
  _target_: alignlab.networks.mixture_network.MixtureNetwork
  attention: true
  # Keeps the attention from collapsing to a constant; see MixedAttention.
  standardised: true
  global_feature: false
  neighbours: 20
  components: 16
  heads: 4
  attention_hidden: 1024
  encoder: [64, 128, 256, 1024]
  decoder: [512, 256, 128]
# Of larger clouds it takes a sample, in training and testing alike: attention costs the square of the point count.
inference:
  most_points: 5000
  sample_points: 1024
learning_rate: 0.001
schedule: ${budget.registration.schedule}
# Nearly every gradient is longer, so a badly registered pair weighs no more than any other batch.
max_gradient_norm: 0.001
