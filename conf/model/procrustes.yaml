# A rotation and a scale between the sets' principal components, fitted to the anchors.
task: alignment
_target_: alignlab.solvers.alignment.procrustes.Procrustes
components: 30
