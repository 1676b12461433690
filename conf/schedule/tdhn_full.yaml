# @package _global_
network:
  stem_width: 16
  hide_width: 64
  reveal_width: 64
