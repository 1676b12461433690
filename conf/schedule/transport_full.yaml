# @package _global_
# The first and longer part of transport-2's training.
module:
  optimizer:
    lr: 2e-3
datamodule:
  batch_size: 4096
  steps: 9000
