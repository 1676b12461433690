# @package _global_
defaults:
  - override /method: huang
  - override /task: jpeg
