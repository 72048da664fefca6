# The models' rates and gradient limits were chosen for Adam, whose steps do not depend on the gradient's length.
_target_: torch.optim.SGD
# null takes the default of the model's class.
lr: ${oc.select:model.learning_rate,null}
weight_decay: ${oc.select:model.weight_decay,null}
momentum: 0.9
nesterov: false
