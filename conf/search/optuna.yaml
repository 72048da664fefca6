# @package _global_
# Needs the extra `optuna`. Give the space as overrides, such as 'optimizer.lr=tag(log,interval(1e-4,1e-2))', or
# under hydra.sweeper.params.
defaults:
  - override /hydra/sweeper: optuna

search:
  # Any metric that validation logs. One of the test is refused.
  metric: val/error
  # Searched when no other space is given.
  default_space: optimizer.lr=tag(log,interval(1e-4,1e-2))

hydra:
  mode: MULTIRUN
  sweeper:
    direction: minimize
    n_trials: 20
    n_jobs: 1
    # A failed trial is reported at the end, and costs no other.
    max_failure_rate: 1.0
    sampler:
      # So that a search which is run again proposes the same trials, and finds them finished.
      seed: 0
