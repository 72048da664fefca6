defaults:
  - base/scene_splits@_here_
  - _self_

_target_: alignlab.datamodules.procedural_scenes.ProceduralScenes
images_per_class: 20
training_images: 10
# No budget does more work than this, which keeps the demo short.
limits:
  splits: 2
  descriptors: 10000
