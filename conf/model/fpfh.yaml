# FPFH under a learned descriptor's sampling, matching and pose fit. Lengths are in RMS radii of the pair.
task: registration
_target_: alignlab.solvers.registration.descriptor_matcher.DescriptorMatcher
descriptor:
  _target_: alignlab.solvers.registration.fpfh.Fpfh
  voxel: 0.07
  radius: 0.5
  normal_neighbours: 16
keypoints: 2500
unit: null
poses: 1
