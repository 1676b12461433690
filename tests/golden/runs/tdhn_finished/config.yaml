name: tdhn
seed: 0
ckpt: null
resume: null
objective: null
notes:
- The paper gives no widths and no module figures; those used here are ours.
tuning:
  fused: true
  channels_last: true
  keep_memory: cpu
  compile: false
  workers: false
wandb:
  mode: disabled
  project: steglight
  entity: null
  group: null
  name: tdhn-seed0
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: 32-true
  max_epochs: 3
  enable_progress_bar: false
data:
  _target_: steglight.data.sources.Sample
  name: sample
  train: null
  test: null
  size: 64
  split_seed: 0
  test_share: 0.2
  validation_share: 0.05
  validation_limit: 32
task: hiding
datamodule:
  _target_: steglight.data.modules.Pairs
  batch_size: 4
  crop: 40
  steps: 6
  jitter: false
round_trip:
  _target_: steglight.evaluation.roundtrips.HidingTrip
module:
  optimizer:
    _target_: pytorch_optimizer.SOAP
    _partial_: true
    betas:
    - 0.95
    - 0.99
    eps: 1.0e-12
    weight_decay: 0
    precondition_frequency: 20
    lr: 0.006
  cover_ssim: 0.005
  secret_ssim: 0.0025
  ramp: 0.2
  warmup: 0.02
  decay: 0.7
  clip_norm: 1
  _target_: steglight.training.hiding.PairLearner
  cover_mse: 1
  secret_mse: 0.6
  rounding: true
  noise: 0
method:
  _target_: steglight.methods.deep.Deep
network:
  _target_: steglight.nets.tdhn.TDHN
  stem_width: 1
  hide_width: 4
  reveal_width: 4
  hide_branches: 1
  reveal_branches: 1
  depth: 1
  cover_skips: true
  cover_pool: max
  secret_pool: avg
  reveal_pool: avg
  fold: 1
recipe: quick
launch:
  folder: outputs/tdhn
  sweep: false
  method: tdhn
  overrides:
  - experiment=tdhn
  - network.stem_width=1
  - network.hide_width=4
  - network.reveal_width=4
  - network.hide_branches=1
  - network.reveal_branches=1
  - network.depth=1
  - network.fold=1
  - trainer.max_epochs=3
  - datamodule.steps=6
  - data.size=64
  - wandb.mode=disabled
  - trainer.enable_progress_bar=false
  departures:
  - 'trainer.max_epochs: 3 (paper: 40)'
  - 'data: sample (paper: voc2007)'
  - 'data.size: 64 (paper: 224)'
  - 'datamodule.crop: 40 (paper: 224)'
  - 'datamodule.steps: 6 (paper: one pass)'
  - 'module.optimizer: SOAP (paper: Adam)'
  - 'module.optimizer.betas: [0.95, 0.99] (paper: [0.9, 0.999])'
  - 'module.optimizer.lr: 0.006 (paper: 0.0005)'
  - 'module.cover_ssim: 0.005 (paper: 0.2)'
  - 'module.secret_ssim: 0.0025 (paper: 0.1)'
  - 'module.ramp: 0.2 (paper: 0.02)'
  - 'module.warmup: 0.02 (paper: 0)'
  - 'module.decay: 0.7 (paper: 0)'
  - 'network.stem_width: 1 (paper: 16)'
  - 'network.hide_width: 4 (paper: 64)'
  - 'network.reveal_width: 4 (paper: 64)'
  - 'network.hide_branches: 1 (paper: 3)'
  - 'network.reveal_branches: 1 (paper: 3)'
  - 'network.depth: 1 (paper: 3)'
  - 'secrets: sample (paper: resisc45)'
  - The paper gives no widths and no module figures; those used here are ours.
