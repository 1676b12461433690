# @package _global_
name: pee
method:
  _target_: steglight.methods.pee.PEE
