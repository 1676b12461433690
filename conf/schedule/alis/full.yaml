# @package _global_
defaults:
  - /generator: unet
  - /optimizer: soap_merged

network:
  graded: true
  outer_levels: 2
module:
  reconstruction: l1
  discriminator_width: 64
  smallest_judged: 256
  warmup: 0.02
  optimizer:
    lr: 2e-3
datamodule:
  batch_size: 32
  crop: 32
  steps: 2000
  jitter: true
  unjittered: 0.5
  grain: 3
  # The whole U-Net learns here, on whole tiles.
  finish:
    epoch: ${trainer.max_epochs}
    steps: 40
    crop: 256
    batch_size: 4
trainer:
  max_epochs: 3
tuning:
  workers: gpu
