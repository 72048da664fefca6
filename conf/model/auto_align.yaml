# Alignment without settings; see docs/methods/alignment.md.
task: alignment
_target_: alignlab.solvers.alignment.auto.AutoAligner
fitted_samples: 1500  # the rest of a larger set are placed as new samples
