# @package _global_
name: hill
method:
  _target_: steglight.methods.additive.Adaptive
  costs:
    _target_: steglight.methods.additive.hill # Any function of a band: see docs/steganalysis.md.
    _partial_: true
  key: steglight
  height: 12 # The code has 2^height states.
