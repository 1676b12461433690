# @package _global_
defaults:
  - override /method: transport_jpeg
  - override /task: jpeg
