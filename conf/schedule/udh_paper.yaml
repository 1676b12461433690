# @package _global_
outlook: This recipe has never been run to its end here, so what it reaches is unknown.
network:
  hide_widths: [64, 128, 256, 512, 512]
  reveal_widths: [64, 128, 256, 128, 64]
  normalise: true
  fold: 1
module:
  ramp: 0
  decay: 1
  optimizer:
    lr: 1e-3
    betas: [0.5, 0.999]
data:
  size: 128
datamodule:
  batch_size: 44
  crop: 128
  steps: 2000
trainer:
  max_epochs: 65
