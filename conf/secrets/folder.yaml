defaults:
  - /data/folder@_here_
