# @package _global_
defaults:
  - override /task: message
  - override /method: lsbm

payload: 0.4bpp
