names:
  experiment: null
  model: ma_ce_geometric
  data: shapes
  budget: smoke
  optimizer: adam
  scheduler: null
  callbacks: null
seed: 1
test_seed: 0
train: true
ckpt: null
compile: null
cache_dir: cache
data_dir: data
output_dir: run
task:
  name: registration
  scoring:
    _target_: alignlab.lightning_modules.registration.scoring.RegistrationScoring
    refine: true
    seed: 1
    processes: auto
  figures:
    _target_: alignlab.reports.registration.RegistrationFigures
  headline:
  - rmse
  - median_rmse
  - recall
  - refined_rmse
  - refined_recall
  - milliseconds
data:
  pairs:
    points: 64
    noise: 0.01
    max_angle: 180
    per_axis: false
    max_shift: 0.5
    resample: false
    keep: 1.0
    outliers: 0.0
  seed: 1
  test_seed: 0
  batch_size: 2
  eval_batch_size: 32
  steps_per_epoch: 2
  network_points: 16
  validation_pairs: 2
  test_pairs: 2
  _target_: alignlab.datamodules.procedural_shapes.ProceduralShapes
  training_shapes: 10
  test_shapes: 48
model:
  task: registration
  _target_: alignlab.lightning_modules.registration.mixture.MixtureModule
  network:
    _target_: alignlab.networks.mixture_network.MixtureNetwork
    attention: true
    standardised: true
    global_feature: false
    neighbours: 20
    components: 8
    heads: 4
    attention_hidden: 8
    encoder:
    - 8
    decoder:
    - 8
    smooth: true
    scales:
    - 0.2
    - 0.4
    - 0.8
    - 1.6
    geometric: true
    width: 8
  inference:
    most_points: 5000
    sample_points: 1024
  learning_rate: 0.001
  schedule: cosine
  max_gradient_norm: 0.001
  rotation_loss: true
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: 32-true
  max_epochs: 2
optimizer:
  _target_: torch.optim.Adam
  lr: 0.001
  weight_decay: null
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
logger:
  csv:
    _target_: pytorch_lightning.loggers.CSVLogger
    save_dir: run
    name: csv
budget:
  registration:
    epochs: 2
    steps_per_epoch: 2
    network_points: 16
    schedule: cosine
    validation_pairs: 2
    test_pairs: 5
