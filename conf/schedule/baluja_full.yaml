# @package _global_
outlook: This recipe has not yet been run to its end, so what it reaches is unknown.
network:
  widths: [32, 16, 16]
module:
  optimizer:
    lr: 6e-4 # At TDHN's rate, its ReLUs die.
