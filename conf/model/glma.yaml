# Xu and Wang's method, reconstructed; see docs/methods/alignment.md.
task: alignment
_target_: alignlab.solvers.alignment.glma.Glma
neighbours: 10
dimensions: 10
rule: bounded  # or additive, product, exp
phi: 1.0
shuffled: false  # true is a control: each sample gets another's local term
