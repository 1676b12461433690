# @package _global_
network:
  widths: [32, 16, 16]
module:
  optimizer:
    lr: 6e-4 # At TDHN's rate, its ReLUs die.
