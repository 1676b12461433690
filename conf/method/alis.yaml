# @package _global_
defaults:
  - bit_plane_gan
  - override /baseline: locvar

name: alis_beta${method.plane}
method:
  _target_: steglight.methods.alis.reference.alis
  plane: 3
  block: 2
  checked: true
