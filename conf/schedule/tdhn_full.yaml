# @package _global_
network:
  stem_width: 24
  hide_width: 80
  reveal_width: 48
  fold: 4
