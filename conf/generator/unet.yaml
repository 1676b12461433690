# @package network
_target_: steglight.nets.generators.UNet
plane: ${method.plane}
width: 64
dropout: 0.5
