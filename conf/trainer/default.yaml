# Arguments of Lightning's Trainer. Add others as in +trainer.limit_train_batches=10.
accelerator: auto # A CUDA GPU if there is one.
devices: 1
num_nodes: 1
precision: 32-true
max_epochs: 1
enable_progress_bar: true
