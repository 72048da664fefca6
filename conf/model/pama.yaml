# Procrustes alignment of Laplacian eigenmaps (Wang and Mahadevan 2008).
task: alignment
_target_: alignlab.solvers.alignment.pama.Pama
neighbours: 10
dimensions: 10
