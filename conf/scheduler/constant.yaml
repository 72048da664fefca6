_target_: torch.optim.lr_scheduler.ConstantLR
factor: 1.0
