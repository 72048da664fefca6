# Alignment without correspondence (Wang and Mahadevan 2009). It ignores anchors.
task: alignment
_target_: alignlab.solvers.alignment.unma.Unma
neighbours: 10
dimensions: 10
