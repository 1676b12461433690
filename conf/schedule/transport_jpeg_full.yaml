# @package _global_
# The recipe of the model that ships.
datamodule:
  batch_size: 4096
  steps: 4200
trainer:
  max_epochs: 5
