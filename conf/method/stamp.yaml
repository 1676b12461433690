# @package _global_
name: stamp
method:
  _target_: steglight.methods.stamp.Stamp
  psnr: 45 # A floor for the stego.
