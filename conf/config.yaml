defaults:
  - _self_
  - data: shapes
  - model: ma_ce
  - trainer: auto
  - optimizer: adam
  # null keeps the model's own `schedule`.
  - scheduler: null
  - callbacks: null
  - logger: csv
  - search: null
  - experiment: null
  # Last, so that no experiment can override the budget that the user chose.
  - budget: paper
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
# Fixes the test pairs of registration and merging, so that runs with other seeds are tested on the same ones.
test_seed: 0
# false scores `ckpt` as it is.
train: true
# A checkpoint, a run's folder, or `pretrained` for the weights that ship with the model.
ckpt: null
# Whether a network's step goes through torch.compile. null does so for a long run of MA+CE or its ablations on one GPU.
compile: null

cache_dir: ${oc.env:ALIGNLAB_CACHE,${user_cache:}}
data_dir: ${oc.env:ALIGNLAB_DATA,${cache_dir}/data}
# The folder of the run or the sweep; by default a new one under outputs/.
output_dir: null

hydra:
  output_subdir: null
  job:
    name: alignlab
    chdir: false
    config:
      override_dirname:
        # It may be named after this.
        exclude_keys: [output_dir]
  # Where output_dir is null, an experiment's yaml may set these two folders instead.
  run:
    dir: ""
  sweep:
    dir: ""
    # Each job names its own folder after its settings, so that a second sweep finds it again.
    subdir: .
