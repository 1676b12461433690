# @package _global_
defaults:
  - /generator: unet
  - /optimizer: adam

outlook: >-
  This recipe has not been seen to reach the paper's figures. After 1,200 steps of four images its
  BER was 0.46, where guessing gives 0.5. Try recipe=full.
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
  unjittered: 0
  grain: 0
trainer:
  max_epochs: 100
  precision: auto
tuning:
  compile: gpu
  workers: gpu
