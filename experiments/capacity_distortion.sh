#!/usr/bin/env bash
# Capacity against distortion for the reversible methods that need no training, on grey Kodak.
# Arguments are passed on as overrides, such as hydra/launcher=per_gpu. Run it again to finish.
set -euo pipefail

sweep=multirun/capacity_distortion
python -m steglight -m experiment=transport_shipped,pee payload=0.01,0.025,0.05,0.1,0.2 \
  data=kodak data.size=null hydra.sweep.dir=$sweep "$@"
python -m steglight -m 'experiment=glob(locvar_beta*)' data=kodak data.size=null \
  hydra.sweep.dir=$sweep "$@"
python -m steglight report $sweep -o $sweep/report
