# One job on each GPU, side by side.
defaults: [joblib]

n_jobs: ${gpu_count:}
batch_size: 1
