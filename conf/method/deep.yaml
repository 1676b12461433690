# @package _global_
# What every hiding and revealing pair shares. An architecture adds `name` and `network`.
defaults:
  - /schedule/pair: ${recipe}

method:
  _target_: steglight.methods.deep.Deep
module:
  _target_: steglight.training.hiding.PairLearner
  cover_mse: 1
  rounding: true
  noise: 0
  channels: [] # To train through, as in [jpeg80,noise10].
