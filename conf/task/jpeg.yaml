# @package _global_
defaults: [reversible]

task:
  _target_: steglight.tasks.jpeg.JpegTask
  quality: ${data.quality}
data:
  quality: 80 # Each cover is saved as a JPEG at this quality of Pillow's, from 1 to 100.
payload: 10000
