project: ${oc.env:WANDB_PROJECT,alignlab}
entity: null
# online or offline; null follows W&B's own setting. Without a key, a run is logged offline.
mode: null
# true also uploads the figures that hold pictures, which may be your own images.
images: false

# Add further arguments of wandb.init here, as in +logger.wandb.tags=[a,b].
wandb:
  _target_: alignlab.runner.wandb_tracking.WandbTracker
  project: ${..project}
  entity: ${..entity}
  mode: ${..mode}
  images: ${..images}
