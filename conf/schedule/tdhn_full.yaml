# @package _global_
network:
  stem_width: 16
  hide_width: 48
  reveal_width: 32
