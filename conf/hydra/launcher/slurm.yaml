# One SLURM job a run, with one task a device. A job that runs out of time is queued again, and resumes.
defaults:
  - submitit_slurm
  - _self_

# `needs` is worked out for each job from its model and trainer.
nodes: ${oc.select:needs.nodes,1}
tasks_per_node: ${oc.select:needs.tasks_per_node,1}
gpus_per_node: ${oc.select:needs.gpus_per_node,null}
cpus_per_task: 4
mem_gb: 32
timeout_min: 720
max_num_timeout: 5
