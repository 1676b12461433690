# @package _global_
module:
  optimizer:
    lr: 1.5e-3 # Its layers are wider than TDHN's, and at twice this a wider net's ReLUs died.
