defaults:
  - /data/kodak@_here_
