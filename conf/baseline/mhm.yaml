name: mhm
method:
  _target_: steglight.methods.mhm.MHM
