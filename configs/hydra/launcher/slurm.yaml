# One Slurm job for each job of the sweep: crossres run experiment=table1 hydra/launcher=slurm
defaults:
  - submitit_slurm

name: crossres
cpus_per_task: 2
mem_gb: 4
timeout_min: 120
max_num_timeout: 10 # a job that runs out of time is queued again, and carries on
partition: null
gpus_per_node: null
