#!/usr/bin/env bash
# What the generator and the two losses each add to ALIS.
# Arguments are passed on as overrides, such as hydra/launcher=per_gpu. Run it again to finish.
set -euo pipefail

sweep=multirun/alis_ablation
python -m steglight -m experiment=alis_beta3 recipe=paper generator=unet,compact \
  module.reconstruction=l1,cross_entropy module.adversarial=bce,least_squares,none \
  hydra.sweep.dir=$sweep "$@"
python -m steglight report $sweep -o $sweep/report
