defaults:
  - /data/coco@_here_
