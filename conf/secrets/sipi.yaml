defaults:
  - /data/sipi@_here_
