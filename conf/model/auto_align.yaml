# Alignment without settings; see docs/methods/alignment.md.
task: alignment
_target_: alignlab.solvers.alignment.auto.AutoAligner
fitted_samples: 1500  # the rest of a larger set are placed as new samples
# solvers/alignment/auto/settings.py explains these.
settings:
  weighting: true
  curves: true
  whiten: true
  soft_matching: true
  self_training: true
  transport: true
  charts: true
  many_anchors: 20
  max_sheet_dimension: 4.0
  alike_loss: 0.2
  max_tour_samples: 300
  annealing_runs: 12
  diffusion_ridge: 0.5
  kernel_ridge: 0.15
  soft_rounds: 3
  soft_temperature: 0.15
  rounds: 10
  landmarks: 100
  random_starts: 24
  random_starts_with_anchors: 5
  epsilon_schedule: [2.0, 1.0, 0.5, 0.5, 0.25, 0.25]
  folds: 5
  prior_weight: 2.0
  log_weight_deviation: 1.3
  round_trip_weight: 6.0
  crowding_cost: 0.4
