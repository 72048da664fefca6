# Features of a pretrained DINOv2; see docs/methods/scenes.md. It needs the extra `dinov2`.
task: scenes
_target_: alignlab.solvers.scenes.dinov2.Dinov2
features:
  _target_: alignlab.solvers.scenes.dinov2.Dinov2Features
  # The network's name on the Hugging Face hub, or its folder. No checkpoint can set a key of this form.
  _args_: ["${oc.env:ALIGNLAB_DINOV2,facebook/dinov2-small}"]
  patches: 16
classifier:
  _target_: alignlab.solvers.scenes.classifier.KernelClassifier
  loss: squared
  gamma: [0.25, 1]
  cost: [1, 10, 100]
  folds: 5
