# @package _global_
name: locvar_beta${method.plane}
method:
  _target_: steglight.methods.rs.RS
  discrimination:
    _target_: steglight.methods.discrimination.LocalVariance
  plane: 3
  block: 2
  checked: true
data:
  size: 256 # The ALIS paper's.
