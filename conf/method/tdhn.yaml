# @package _global_
defaults: [deep]

name: tdhn
notes:
  - The paper gives no widths and no module figures; those used here are ours.
  - The ramp on the cover's loss, the clipping of gradients and the rounding in training are ours.
network:
  _target_: steglight.methods.tdhn.TDHN
  stem_width: 12
  hide_width: 24
  reveal_width: 24
  hide_branches: 3
  reveal_branches: 3
  depth: 3
  cover_skips: true
  cover_pool: max
  secret_pool: avg
  reveal_pool: avg
  fold: 2
  checkerboard: false
  shortcut: false
