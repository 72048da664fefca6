early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/error
  mode: min
  # In validations.
  patience: 10
  min_delta: 0.0
