# A rotation-invariant local descriptor, trained on real scans; the example to copy for one of your own.
defaults:
  - base/descriptor@_here_
  - _self_

network:
  _target_: alignlab.networks.cylinder_net.CylinderNet
  voxels: [0.06, 0.12, 0.24]
  sectors: 8
  width: 80
  descriptor: 64
