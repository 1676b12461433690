# @package _global_
defaults:
  - transport_shipped
  - /optimizer: soap

name: transport
notes:
  - This method has no paper. Its paper recipe is the schedule of transport-1.
payload: 10000
network:
  _target_: steglight.methods.transport.predictor.Predictor
  widths: [160, 64, 64]
  wide: true
module:
  _target_: steglight.training.transport.learner.PredictorLearner
  warmup: 0.01
  decay: 0.7
  optimizer:
    lr: 3e-3
datamodule:
  _target_: steglight.training.transport.contexts.Contexts
  crop: 144
  sensors: 0.25
  combs: 0
trainer:
  max_epochs: 10
