name: lsb
method:
  _target_: steglight.methods.lsb.LSB
  fill: 0
