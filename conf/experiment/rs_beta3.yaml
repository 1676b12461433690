# @package _global_
defaults:
  - override /method: rs

method:
  plane: 3
