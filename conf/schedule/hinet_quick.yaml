# @package _global_
module:
  secret_mse: 1.2
  optimizer:
    lr: 2e-3
