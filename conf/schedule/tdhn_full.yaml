# @package _global_
network:
  fold: 4
  shortcut: true
  stem_width: 24
  hide_width: 96
  reveal_width: 64
module:
  secret_mse: 0.5
  ramp: 0 # The shortcut hides from the first step.
  optimizer:
    lr: 1.5e-3
datamodule:
  batch_size: 6
  crop: 64
  steps: 1300
