# @package _global_
network:
  widths: [50, 50, 50]
  depth: 5
  fold: 1
