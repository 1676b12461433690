defaults:
  - /data/bossbase@_here_
