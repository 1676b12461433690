# @package _global_
network:
  blocks: 6
  growth: 24
datamodule:
  crop: 40
