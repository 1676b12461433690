# @package _global_
defaults:
  - override /task: hiding
  - override /method: deep

name: haar
network:
  _target_: haar.Haar
  width: 32
  blocks: 3
  latent_weight: 0.1
