#!/usr/bin/env bash
# TDHN with one thing changed at a time.
# Arguments are passed on as overrides, such as hydra/launcher=per_gpu. Run it again to finish.
set -euo pipefail

sweep=multirun/tdhn_ablation
for change in network.cover_skips=true,false network.reveal_pool=max network.hide_branches=1 \
  network.fold=2 module.cover_ssim=0 module.rounding=false; do
  python -m steglight -m experiment=tdhn recipe=paper $change hydra.sweep.dir=$sweep "$@"
done
python -m steglight report $sweep -o $sweep/report
