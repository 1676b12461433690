defaults:
  - split/folds@_here_
  - _self_

name: cnn
_target_: steglight.steganalysis.learned.Learned
rounds: 1
network:
  _target_: steglight.steganalysis.cnn.SmallCNN
  _partial_: true
  width: 16
optimizer:
  _target_: pytorch_optimizer.SOAP
  _partial_: true
  lr: 6e-3
  betas: [0.95, 0.99]
  eps: 1e-12
  weight_decay: 0
  precondition_frequency: 20
  merge_dims: true
  max_precondition_dim: 256
epochs: 4
steps: 1000
batch_size: 8 # Pairs.
crop: 64
