# Many scans into one model; what `alignlab merge` runs.
task: merging
_target_: alignlab.solvers.registration.multiway.MultiwayRegistrar
# Those that differ from the defaults, such as `model.settings.without=[visibility]`; see docs/extending.md.
settings: {}
