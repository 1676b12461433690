# @package _global_
outlook: This recipe has never been run to its end here, so what it reaches is unknown.
network:
  widths: [50, 50, 50]
  depth: 5
  fold: 1
