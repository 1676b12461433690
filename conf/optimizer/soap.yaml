# @package module.optimizer
# Adam in the eigenbasis of each layer's gradients (Vyas et al. 2024). Small networks learn much
# more with it in a few thousand steps.
_target_: pytorch_optimizer.SOAP
_partial_: true
betas: [0.95, 0.99]
eps: 1e-12
weight_decay: 0
precondition_frequency: 20
merge_dims: false
max_precondition_dim: 10000
