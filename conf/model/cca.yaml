# Canonical correlation analysis of the anchors, with a ridge.
task: alignment
_target_: alignlab.solvers.alignment.cca.Cca
components: 50
dimensions: 20
ridge: 0.3
