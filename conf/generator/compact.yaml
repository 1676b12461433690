# @package network
_target_: steglight.methods.alis.generators.Compact
plane: ${method.plane}
width: 32
dilations: [1, 2, 1, 2, 1]
