defaults:
  - base/scene_splits@_here_
  - base/places@places
  - _self_

_target_: alignlab.datamodules.scene13.Scene13
training_images: 100
