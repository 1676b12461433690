# @package _global_
defaults:
  - override /task: hiding
  - override /method: hinet
