# @package _global_
network:
  blocks: 6
  growth: 24
datamodule:
  batch_size: 6
  steps: 2800
