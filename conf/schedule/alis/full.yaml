# @package _global_
defaults:
  - /generator: unet
  - /optimizer: soap_merged

outlook: This recipe has not yet been run to its end, so what it reaches is unknown.
network:
  graded: true
  outer_levels: 3
module:
  reconstruction: l1
  discriminator_width: 64
  smallest_judged: 256
  warmup: 0.02
  optimizer:
    lr: 2e-3
datamodule:
  batch_size: 48
  crop: 32
  steps: 400
  jitter: true
  unjittered: 0.5
  grain: 3
  # The whole U-Net learns here, on whole tiles.
  last_epoch:
    number: ${trainer.max_epochs}
    crop: 256
    batch_size: 4
trainer:
  max_epochs: 25
tuning:
  workers: gpu
