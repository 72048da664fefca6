# @package task
name: registration
scoring:
  _target_: alignlab.lightning_modules.registration.scoring.RegistrationScoring
  refine: true
  seed: ${seed}
  # Pairs scored at once; null for one a core.
  processes: 1
figures:
  _target_: alignlab.reports.registration.RegistrationFigures
# The metrics that comparison tables show.
headline: [rmse, median_rmse, recall, refined_rmse, refined_recall, milliseconds]
