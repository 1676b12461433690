# @package _global_
# The recipe of transport-2.
module:
  optimizer:
    lr: 2e-3
datamodule:
  batch_size: 4096
  steps: 9000
