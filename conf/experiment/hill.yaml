# @package _global_
defaults:
  - override /task: message
  - override /method: hill

payload: 0.4bpp
