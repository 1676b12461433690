# @package _global_
defaults:
  - /generator: compact
  - /optimizer: soap

module:
  reconstruction: cross_entropy # or l1
  discriminator_width: 16
  warmup: 0.02
  optimizer:
    lr: 3e-3
datamodule:
  batch_size: 8
  crop: 32
  steps: 300
  jitter: true
  unjittered: 0
  grain: 0
trainer:
  max_epochs: 10
