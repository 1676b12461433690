# @package _global_
outlook: This recipe has not yet been run to its end, so what it reaches is unknown.
network:
  hide_widths: [64, 64]
  reveal_widths: [64, 64, 64, 64, 64]
module:
  optimizer:
    lr: 1e-3
