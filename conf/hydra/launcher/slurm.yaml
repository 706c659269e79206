# Needs the slurm extra. Add hydra.launcher.partition=NAME, and hydra.launcher.gpus_per_node=1 for a GPU.
defaults:
  - submitit_slurm

timeout_min: 240
cpus_per_task: 2
mem_gb: 8
array_parallelism: 32
max_num_timeout: 10 # a job that times out is requeued, and resumes from its checkpoints
