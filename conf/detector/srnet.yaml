defaults:
  - split/folds@_here_
  - _self_

name: srnet
_target_: steglight.steganalysis.learned.Learned
rounds: 1
network:
  _target_: steglight.steganalysis.srnet.SRNet
  _partial_: true
optimizer:
  _target_: torch.optim.Adamax
  _partial_: true
  lr: 1e-3
  weight_decay: 2e-4
epochs: 100
steps: 5000
batch_size: 16 # Pairs.
crop: 256
