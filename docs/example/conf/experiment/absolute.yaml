# @package _global_
defaults:
  - small
  - _self_

name: absolute
module:
  _target_: my_methods.AbsoluteLearner
  secret_weight: 0.75
