early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/loss
  mode: auto # The figure's own direction; or min, or max.
  patience: 3
  min_delta: 0
  strict: false # An epoch in which no image has room has no val/psnr.
