# Further checkpoints, besides the run's own last.ckpt and model.ckpt.
checkpoints:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  dirpath: ${hydra:runtime.output_dir}/checkpoints
  monitor: val/error
  mode: min
  save_top_k: 3
  every_n_epochs: 1
