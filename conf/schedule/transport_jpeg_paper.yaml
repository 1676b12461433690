# @package _global_
# There is no paper.
defaults: [transport_jpeg_full]
