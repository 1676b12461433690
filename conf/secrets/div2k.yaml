defaults:
  - /data/div2k@_here_
