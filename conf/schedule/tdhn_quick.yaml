# @package _global_
# With fewer crops or a higher rate, the secret's figure swings by 3 dB from seed to seed.
module:
  cover_coarse: 2
  ramp: 0.15
  optimizer:
    lr: 2.5e-3
datamodule:
  batch_size: 8
  crop: 32
