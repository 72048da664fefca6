task: registration
_target_: my_methods.LinearModule
network:
  _target_: my_methods.Linear
