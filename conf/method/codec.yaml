# @package _global_
name: codec
method:
  _target_: steglight.methods.codec.Codec
  psnr: 45 # A floor for the stego.
  secret_psnr: 0 # A floor for the secret would leave the hard pairs out of the means.
