# @package module.optimizer
_target_: torch.optim.Adam
_partial_: true
betas: [0.9, 0.999]
fused: ${tuning.fused}
