# @package task
name: alignment
scoring:
  _target_: alignlab.lightning_modules.alignment.AlignmentScoring
  seed: ${seed}
figures:
  _target_: alignlab.reports.alignment.AlignmentFigures
headline: [angle_error, accuracy, exact, foscttm, cpu_seconds]
