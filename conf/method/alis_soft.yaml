# @package _global_
defaults:
  - bit_plane_gan
  - override /baseline: locvar

name: alis_soft_beta${method.plane}
shipped: alis_beta${method.plane}
notes:
  - The embedding is ours. The paper names it as future work.
method:
  _target_: steglight.methods.alis.soft.SoftAlis
  plane: 3
  share: 0.7 # ALIS's blocks cover about 0.77 of a photograph, so this changes fewer samples.
