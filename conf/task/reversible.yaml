# @package _global_
defaults:
  - /data: default/reversible_${recipe}

task:
  _target_: steglight.tasks.reversible.ReversibleTask
  payload: ${payload}
payload: null # Bits (10000), bits a pixel (0.5bpp), or null for each image's capacity.
data:
  size: null # Each image's own, at which the field compares methods.
datamodule:
  _target_: steglight.data.modules.Covers
  colour: false
