# @package _global_
outlook: This recipe has not yet been run to its end, so what it reaches is unknown.
network:
  blocks: 6
  growth: 24
datamodule:
  crop: 40
