# @package secrets
defaults:
  - /data/resisc45@_here_
