_target_: alignlab.lightning_modules.schedules.step_decay
# Shares of the steps.
milestones: [0.3, 0.6, 0.8]
gamma: 0.1
interval: step
