# Lowers the rate once val/error has not fallen for more than `patience` validations.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
factor: 0.5
patience: 19
