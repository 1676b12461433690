# @package _global_
network:
  hide_widths: [64, 64]
  reveal_widths: [64, 64, 64, 64, 64]
module:
  optimizer:
    lr: 1e-3
