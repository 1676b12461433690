# @package _global_
defaults:
  - /optimizer: soap_merged

module:
  secret_mse: 0.6
  # At the paper's weights, SSIM is most of the loss, and short runs lose about 5 dB.
  cover_ssim: 0.005
  secret_ssim: 0.0025
  cover_coarse: 4 # Otherwise a few grey photographs teach it to hide in plain colours.
  logarithmic: true
  ramp: 0.2
  warmup: 0.02
  decay: 0.7
  clip_norm: 1
  optimizer:
    lr: 6e-3
datamodule:
  batch_size: 4
  crop: 40
  steps: 400
  jitter: true
  turns: true
trainer:
  max_epochs: 10
