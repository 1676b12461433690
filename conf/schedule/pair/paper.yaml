# @package _global_
defaults:
  - /optimizer: adam

module:
  secret_mse: 0.6
  cover_ssim: 0.2
  secret_ssim: 0.1
  cover_coarse: 0
  logarithmic: false
  ramp: 0.02 # Ours: it guards against learning to hide nothing.
  warmup: 0
  decay: 0
  clip_norm: 1 # Ours: it guards against an exploding loss.
  optimizer:
    lr: 5e-4
datamodule:
  batch_size: 4
  crop: 224
  steps: null
  jitter: false
  turns: false
trainer:
  max_epochs: 40
  precision: auto
tuning:
  compile: gpu
  workers: gpu
