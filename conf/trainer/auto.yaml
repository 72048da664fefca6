# One GPU if there is one, else the CPU. Add any other argument of Lightning's Trainer as +trainer.NAME=VALUE.
accelerator: auto
devices: 1
num_nodes: 1
# auto is bf16-mixed where the hardware computes in bfloat16, else 32-true.
precision: auto
# A solver is fitted once, so a task without networks needs no epochs in its budget.
max_epochs: ${oc.select:budget.${task.name}.epochs,1}
