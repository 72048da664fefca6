defaults:
  - base/class_subsets@_here_
  - _self_

_target_: alignlab.datamodules.lit_surfaces.LitSurfaces
classes: [5, 8]
# No budget does more work than this, which keeps the demo short.
limits:
  subsets: 3
