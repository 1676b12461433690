# @package _global_
defaults: [deep]

name: udh
notes:
  - The paper's settings are those of its authors' public code, which trains on ImageNet.
  - The rate falls linearly, where theirs falls in steps.
network:
  _target_: steglight.methods.udh.UDH
  hide_widths: [32, 32]
  reveal_widths: [32, 32, 32]
  amplitude: 10
  normalise: false
  fold: 2
module:
  cover_ssim: 0
  secret_mse: 0.75
  secret_ssim: 0
  cover_coarse: 0
