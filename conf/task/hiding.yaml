# @package _global_
task: hiding
data:
  size: 224
datamodule:
  _target_: steglight.data.modules.Pairs
round_trip:
  _target_: steglight.evaluation.roundtrips.HidingTrip
