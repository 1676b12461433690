# @package module.optimizer
# SOAP with each kernel taken as a matrix, which makes its step cheaper.
defaults:
  - soap@_here_

merge_dims: true
max_precondition_dim: 256
