# @package _global_
defaults:
  - override /method: transport_jpeg_shipped
  - override /task: jpeg
