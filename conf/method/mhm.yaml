# @package _global_
name: mhm
method:
  _target_: steglight.methods.mhm.MHM
