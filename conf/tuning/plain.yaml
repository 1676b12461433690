# @package _global_
tuning:
  channels_last: false
  fused: false
  keep_memory: false
  compile: false
  workers: false
trainer:
  precision: 32-true
