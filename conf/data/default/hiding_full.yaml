# @package data
defaults:
  - /data/sample@_here_
