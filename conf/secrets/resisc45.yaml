defaults:
  - /data/resisc45@_here_
