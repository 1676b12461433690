# @package _global_
defaults: [reversible]

task:
  _target_: steglight.tasks.message.MessageTask
payload: 128 # Bits, or bits a pixel (0.4bpp). The key is an argument of the method.
