# MA+CE for partial and independently sampled clouds. Each switch is one change from the paper; see PartialNetwork.
task: registration
_target_: alignlab.lightning_modules.registration.partial.PartialModule
network:
  _target_: alignlab.networks.partial_network.PartialNetwork
  local: true
  geometric: true
  components: null  # one for each point of the other cloud; the paper has 16
  overlap: true
  robust: true
  scales: [0.06, 0.1, 0.17, 0.3, 0.52, 0.9, 1.6]
  width: 96
  heads: 6
  blocks: 2
  attention_hidden: 192
  descriptor: 48
supervise_shares: true
points: 112
# Of larger clouds it takes a sample, in training and testing alike: attention costs the square of the point count.
inference:
  most_points: 5000
  sample_points: 1024
learning_rate: 0.003
schedule: ${budget.registration.schedule}
max_gradient_norm: 1.0
