# @package _global_
defaults:
  - transport_jpeg_shipped
  - /optimizer: soap

name: transport_jpeg
notes:
  - This method has no paper. Its full recipe is the schedule of the model that ships.
network:
  _target_: steglight.methods.transport.jpeg.predictor.JpegPredictor
  widths: [128, 64, 48]
module:
  _target_: steglight.training.transport.jpeg.JpegLearner
  warmup: 0.01
  decay: 0.7
  optimizer:
    lr: 3e-3
datamodule:
  _target_: steglight.training.transport.jpeg.JpegContexts
  crop: 160
