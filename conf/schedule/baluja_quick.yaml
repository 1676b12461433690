# @package _global_
# With the other pairs' logarithmic loss and jitter, its secrets come out 6 dB worse.
module:
  logarithmic: false
  cover_coarse: 0
  optimizer:
    lr: 1.5e-3 # Its layers are wider than TDHN's, and at twice this a wider net's ReLUs died.
datamodule:
  jitter: false
