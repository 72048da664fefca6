defaults:
  - /task/registration

_target_: my_methods.OwnLoader
