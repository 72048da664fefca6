# Needs the extra `tensorboard`.
tensorboard:
  _target_: pytorch_lightning.loggers.TensorBoardLogger
  save_dir: ${hydra:runtime.output_dir}
  name: tensorboard
  # One folder, so that a resumed run goes on with its curves.
  version: 0
  default_hp_metric: false
