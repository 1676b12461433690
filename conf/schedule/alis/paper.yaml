# @package _global_
defaults:
  - /generator: unet
  - /optimizer: adam

module:
  reconstruction: l1
  discriminator_width: 64
  warmup: 0
  optimizer:
    lr: 2e-4
    betas: [0.5, 0.999]
datamodule:
  batch_size: 32
  crop: 256
  steps: null
  jitter: false
  grain: 0
trainer:
  max_epochs: 100
  precision: auto
tuning:
  compile: gpu
  workers: gpu
