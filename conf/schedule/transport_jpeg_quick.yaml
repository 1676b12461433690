# @package _global_
datamodule:
  batch_size: 2048
  steps: 600
trainer:
  max_epochs: 5
