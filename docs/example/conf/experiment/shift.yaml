# @package _global_
defaults:
  - override /method: custom

name: shift
method:
  _target_: my_methods.Shift
