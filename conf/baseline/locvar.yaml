name: locvar_beta${method.plane}
family: locvar
method:
  _target_: steglight.methods.rs.RS
  discrimination:
    _target_: steglight.methods.discrimination.LocalVariance
  plane: ${method.plane}
  block: ${oc.select:method.block,2}
  checked: true
