# @package _global_
name: lsbm
method:
  _target_: steglight.methods.additive.LSBMatching
  key: steglight
