# @package _global_
task: reversible
payload: null # Bits (10000), bits a pixel (0.5bpp), or null for each image's capacity.
data:
  size: 256
datamodule:
  _target_: steglight.data.modules.Covers
  colour: false
round_trip:
  _target_: steglight.evaluation.roundtrips.ReversibleTrip
  payload: ${payload}
  seed: ${seed}
