# The robust visual codebook of Yang, Li and Zhao, which is the preset `paper`; see docs/methods/scenes.md.
# null turns off `filter`, `embedding` or `topics`. A list of `words` or `topics` is chosen from on the training images.
task: scenes
_target_: alignlab.solvers.scenes.codebook.Codebook
features:
  _target_: alignlab.solvers.scenes.sift.DogSift
  upright: true
  side: 256
root: true
descriptors: ${oc.select:budget.scenes.descriptors,100000}
filter:
  _target_: alignlab.solvers.scenes.filters.ConditionFilter
  keep: 0.422
  at_encoding: false
landmarks: 3000
damping: 0.5
embedding:
  _target_: alignlab.solvers.scenes.embedding.Embedding
  # ALLE as anchored, linear, collapsed or nonzero; or lle; or pca.
  method: anchored
  dimensions: 64
  anchor: 1.0
  neighbours: 12
# albg or lbg.
quantiser: albg
words: 500
stop_words:
  _target_: alignlab.solvers.scenes.filters.StopWords
  commonest: 0.0
  rarest: 0.0
topics: 40
plsa:
  _target_: alignlab.solvers.scenes.plsa.Plsa
  per_class: false
  # Iterations of EM: to learn the topics, and to fold an image in.
  rounds: 300
  folding_rounds: 10
classifier:
  _target_: alignlab.solvers.scenes.classifier.KernelClassifier
  # squared is the least-squares SVM, which validated better here than hinge, the usual one.
  loss: squared
  gamma: [0.5, 1]
  cost: [1, 3, 10]
  folds: 5
