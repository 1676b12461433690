# @package _global_
name: huang
method:
  _target_: steglight.methods.huang.Huang
