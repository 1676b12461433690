# @package _global_
# The schedule of transport-1.
datamodule:
  batch_size: 4096
  steps: 4500
