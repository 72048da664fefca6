# Fused Gromov-Wasserstein transport on scaled geodesics.
task: alignment
_target_: alignlab.solvers.alignment.fgw.FusedGromovWasserstein
neighbours: [2, 3, 4, 6, 10]  # the least loss decides
alpha: 0.5
