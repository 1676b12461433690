# @package data
defaults:
  - /data/bossbase@_here_
