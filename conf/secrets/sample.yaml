defaults:
  - /data/sample@_here_
