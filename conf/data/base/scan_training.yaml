# What training on real scans adds to a list of them; see ScanTraining and Augmentation.
seed: ${seed}
min_overlap: 0.1
augmentation:
  rotate: true
  mirror: true
  stretch: 0.15
  crop: 0.2
  drop: 0.2
  noise: 0.005
batch_size: 2
num_workers: 0
steps_per_epoch: ${budget.registration.steps_per_epoch}
# A list of names; null takes the benchmark's own, or else the last tenth of the scenes.
validation_scenes: null
validation_pairs: ${budget.registration.validation_pairs}
