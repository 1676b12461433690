# @package _global_
defaults:
  - override /task: hiding
  - override /method: deep

name: small
network:
  _target_: my_methods.Small
  width: 16
