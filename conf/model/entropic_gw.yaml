# Entropic Gromov-Wasserstein transport: SCOT's recipe for single cells.
task: alignment
_target_: alignlab.solvers.alignment.entropic_gw.EntropicGromovWasserstein
neighbours: 50
epsilon: 0.005
