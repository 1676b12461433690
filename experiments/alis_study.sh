#!/usr/bin/env bash
# The ALIS paper: four planes against LocVar and the original function, on BOSSbase, then on USC-SIPI.
# Arguments are passed on as overrides, such as hydra/launcher=per_gpu. Run it again to finish.
set -euo pipefail

sweep=multirun/alis_study
python -m steglight -m 'experiment=glob([alis_beta*,locvar_beta*,rs_beta*])' recipe=paper \
  hydra.sweep.dir=$sweep/main "$@"
for model in $sweep/main/alis_beta*; do
  python -m steglight ckpt="$model" recipe=paper data=sipi hydra.run.dir="$sweep/sipi/${model##*/}"
done
python -m steglight report $sweep/main -o $sweep/report
python -m steglight report $sweep/sipi -o $sweep/report_sipi
