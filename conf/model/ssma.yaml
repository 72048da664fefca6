# Semisupervised alignment (Ham, Lee and Saul 2005).
task: alignment
_target_: alignlab.solvers.alignment.ssma.Ssma
neighbours: 10
dimensions: 10
