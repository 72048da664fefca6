task: registration
_target_: my_methods.Centroids
crash: false
share: 1.0
