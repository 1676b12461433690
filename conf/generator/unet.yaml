# @package network
_target_: steglight.methods.alis.generators.UNet
plane: ${method.plane}
width: 64
dropout: 0.5
graded: false
outer_levels: 8
