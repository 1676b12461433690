defaults:
  - /data/aid@_here_
