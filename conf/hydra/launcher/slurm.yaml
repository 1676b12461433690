# One SLURM job with one GPU for each run. It needs the `slurm` extra.
defaults: [submitit_slurm]

gpus_per_node: 1
cpus_per_task: 4
mem_gb: 32
timeout_min: 1440
max_num_timeout: 10 # A job that runs out of time is queued again, and resumes.
