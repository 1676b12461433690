# @package _global_
defaults: [deep]

name: hinet
notes:
  - The paper's settings are those of its authors' public configuration, which trains on DIV2K.
  - The rate falls linearly, where theirs is halved in steps.
network:
  _target_: steglight.methods.hinet.HiNet
  blocks: 3
  layers: 3
  growth: 16
  latent: 0.02
  low_frequency: 1
  centre: 0.5
  gain: 4
module:
  cover_ssim: 0
  secret_ssim: 0
  cover_coarse: 0
