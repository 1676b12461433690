# @package _global_
module:
  optimizer:
    lr: 2e-3
