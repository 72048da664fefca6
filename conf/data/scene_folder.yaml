defaults:
  - base/scene_splits@_here_
  - _self_

_target_: alignlab.datamodules.scene_folder.SceneFolder
# A folder or zip with one subfolder a class.
path: null
# Of each class: a count, or below 1 a share.
training_images: 0.7
