# @package _global_
defaults:
  - /optimizer: soap_merged

module:
  cover_ssim: 0
  secret_ssim: 0
  secret_mse: 0.8
  cover_coarse: 2
  logarithmic: true
  ramp: 0.05
  warmup: 0.01
  decay: 0.7
  clip_norm: 1
  optimizer:
    lr: 2e-3
datamodule:
  batch_size: 12
  crop: 48
  steps: 1500
  jitter: false
  turns: true
trainer:
  max_epochs: 10
tuning:
  workers: gpu
