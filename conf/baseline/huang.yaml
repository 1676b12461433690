name: huang
method:
  _target_: steglight.methods.huang.Huang
