# @package _global_
defaults:
  - override /method: alis

method:
  plane: 1
