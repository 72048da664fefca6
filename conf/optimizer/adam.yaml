_target_: torch.optim.Adam
# null takes the default of the model's class.
lr: ${oc.select:model.learning_rate,null}
weight_decay: ${oc.select:model.weight_decay,null}
betas: [0.9, 0.999]
eps: 1.0e-8
