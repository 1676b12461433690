# @package _global_
name: lsb
method:
  _target_: steglight.methods.lsb.LSB
  fill: 0 # The paper's. 8 gains over 5 dB for the secret.
