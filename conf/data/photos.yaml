defaults:
  - base/class_subsets@_here_
  - base/places@places
  - _self_

_target_: alignlab.datamodules.photos.Photos
features: dinov2  # or pixels
network:
  _target_: alignlab.solvers.scenes.dinov2.Dinov2Features
  _args_: ["${oc.env:ALIGNLAB_DINOV2,facebook/dinov2-small}"]
# Lowered to as many as there are.
classes: [1000]
