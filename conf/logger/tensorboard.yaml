# It needs the `tensorboard` extra.
tensorboard:
  _target_: pytorch_lightning.loggers.TensorBoardLogger
  save_dir: ${hydra:runtime.output_dir}
  name: tensorboard
  default_hp_metric: false
