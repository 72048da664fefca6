# Each sample takes the partner of its nearest anchor.
task: alignment
_target_: alignlab.solvers.alignment.nearest_anchor.NearestAnchor
