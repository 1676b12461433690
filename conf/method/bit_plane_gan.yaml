# @package _global_
# The generator's training, which both kinds of ALIS share. Each adds `name` and `method`.
defaults:
  - /schedule/alis: ${recipe}

module:
  _target_: steglight.training.gan.BitPlaneGAN
  reconstruction_weight: 1000
  adversarial: bce # or least_squares, or none
  decay: 0.5
  discriminator_optimizer:
    _target_: torch.optim.Adam
    _partial_: true
    lr: 2e-4
    betas: [0.5, 0.999]
    fused: ${tuning.fused}
data:
  size: 256 # The ALIS paper's.
