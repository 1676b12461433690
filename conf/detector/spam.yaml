defaults:
  - split/folds@_here_
  - _self_

name: spam
_target_: steglight.steganalysis.linear.Linear
features:
  _target_: steglight.steganalysis.features.spam
  _partial_: true
shrinkage: 0.25
