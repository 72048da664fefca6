# What a descriptor network's yaml starts from; see DescriptorModule and DescriptorMatcher.
task: registration
_target_: alignlab.lightning_modules.registration.descriptor.DescriptorModule
inference:
  _target_: alignlab.solvers.registration.descriptor_matcher.DescriptorMatcher
  keypoints: 2500
  # The length by which the clouds are divided; null is their RMS radius, and 1 keeps the data's unit.
  unit: null
  poses: 1
anchors: 256
temperature: 0.08
learning_rate: 0.003
schedule: ${budget.registration.schedule}
max_gradient_norm: 1.0
