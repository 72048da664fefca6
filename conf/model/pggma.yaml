# Alignment preserving global geometry (Wang and Mahadevan 2013).
task: alignment
_target_: alignlab.solvers.alignment.pggma.Pggma
neighbours: 10
dimensions: 10
