_target_: alignlab.lightning_modules.schedules.warm_up_cosine
# A share of the steps.
warm_up: 0.03
interval: step
