# @package _global_
defaults:
  - /optimizer: soap_merged

module:
  cover_ssim: 0
  secret_ssim: 0
  secret_mse: 0.8
  cover_coarse: 1
  logarithmic: true
  ramp: 0.03
  warmup: 0.005
  decay: 0.8
  clip_norm: 1
  optimizer:
    lr: 1e-3
datamodule:
  batch_size: 4
  crop: 48
  steps: 3000
  jitter: true
  turns: true
trainer:
  max_epochs: 10
tuning:
  workers: gpu
