# @package _global_
outlook: This recipe has never been run to its end here, so what it reaches is unknown.
network:
  blocks: 16
  layers: 5
  growth: 32
  latent: 1
  centre: 0
  gain: 1
module:
  secret_mse: 5
  ramp: 0
  decay: 1
  optimizer:
    lr: 3.16e-5
    betas: [0.5, 0.999]
data:
  size: null
datamodule:
  batch_size: 8
  turns: true
trainer:
  max_epochs: 1000
