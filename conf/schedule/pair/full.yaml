# @package _global_
defaults:
  - /optimizer: soap_merged

module:
  cover_ssim: 0
  secret_ssim: 0
  secret_mse: 0.4
  cover_coarse: 1
  logarithmic: true
  ramp: 0.03
  warmup: 0.005
  decay: 0.8
  clip_norm: 1
  optimizer:
    lr: 7e-4
datamodule:
  batch_size: 8
  crop: 32
  steps: 4000
  jitter: few # With enough pictures, their own colours are worth more.
  turns: true
trainer:
  max_epochs: 10
tuning:
  workers: gpu
