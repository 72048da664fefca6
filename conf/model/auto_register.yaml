# Registration without parameters; see docs/methods/registration.md.
task: registration
_target_: alignlab.solvers.registration.auto.AutoRegistrar
# Further estimators, each a `_target_` with its settings, whose poses are verified with the rest.
proposers: []
# Further terms for the fits of the pose, each a `_target_`.
residuals: []
# Those that differ from the defaults, such as `model.settings.without=[visibility]`; see docs/extending.md.
settings: {}
