# @package _global_
defaults: [deep]

name: baluja
notes:
  - The widths and the noise's strength follow public versions, not the paper.
network:
  _target_: steglight.methods.baluja.Baluja
  widths: [16, 8, 8]
  depth: 3
  fold: 2
module:
  cover_ssim: 0
  secret_mse: 0.75
  secret_ssim: 0
  noise: 1
