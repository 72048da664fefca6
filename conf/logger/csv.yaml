# Lightning's log, under csv/ in the run's folder. curves.csv and samples.csv are written with any logger.
csv:
  _target_: pytorch_lightning.loggers.CSVLogger
  save_dir: ${hydra:runtime.output_dir}
  name: csv
