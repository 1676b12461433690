# @package _global_
defaults:
  - override /method: locvar

method:
  plane: 2
