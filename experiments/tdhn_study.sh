#!/usr/bin/env bash
# The TDHN paper: TDHN, Baluja and LSB on VOC2007 and RESISC45, then on AID if AID names its folder.
# Arguments are passed on as overrides, such as hydra/launcher=per_gpu. Run it again to finish.
set -euo pipefail

sweep=multirun/tdhn_study
python -m steglight -m experiment=tdhn,baluja,lsb,codec recipe=paper hydra.sweep.dir=$sweep/main "$@"
if [ -n "${AID:-}" ]; then
  for model in $sweep/main/{tdhn,baluja}-*; do
    python -m steglight ckpt="$model" recipe=paper secrets=aid secrets.root="$AID" \
      hydra.run.dir="$sweep/aid/${model##*/}"
  done
fi
python -m steglight report $sweep -o $sweep/report
