# @package _global_
defaults:
  - override /method: mhm
