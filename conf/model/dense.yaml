# Fisher vectors of dense RootSIFT, with no pretrained weights; see docs/methods/scenes.md.
task: scenes
_target_: alignlab.solvers.scenes.fisher.FisherVectors
features:
  _target_: alignlab.solvers.scenes.dense_sift.DenseSift
  scales: 4
  side: 256
descriptors: ${oc.select:budget.scenes.descriptors,100000}
dimensions: 64
components: 96
bands: 3
mirror: true
classifier:
  _target_: alignlab.solvers.scenes.classifier.KernelClassifier
  loss: squared
  gamma: null
  cost: [1, 10, 100]
  folds: 5
