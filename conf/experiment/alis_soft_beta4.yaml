# @package _global_
defaults:
  - override /method: alis_soft

method:
  plane: 4
