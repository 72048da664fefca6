# Registration without parameters; see docs/methods/registration.md.
task: registration
_target_: alignlab.solvers.registration.auto.AutoRegistrar
# Further estimators, each a `_target_` with its settings, whose poses are verified with the rest.
proposers: []
