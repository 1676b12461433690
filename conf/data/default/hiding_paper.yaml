# @package data
defaults:
  - /data/voc2007@_here_
