# auto, with the poses of a descriptor network among its proposals.
defaults:
  - auto_register
  - _self_

proposers:
  - _target_: alignlab.api.models.load_solver
    # Or a run's folder.
    method: cylinder_net
    task: registration
    settings:
      model.inference.poses: 8
