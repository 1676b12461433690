#!/usr/bin/env bash
# Every reversible method on one protocol, with three seeds where it learns, and the page that
# compares them. Arguments are passed on as overrides, such as the data.
set -euo pipefail

sweep=multirun/compare_reversible
protocol=(data.size=${SIZE:-512} payload=${PAYLOAD:-10000} hydra.sweep.dir=$sweep)
python -m steglight -m experiment=rs_beta3,locvar_beta3,pee,mhm "${protocol[@]}" "$@"
python -m steglight -m experiment=alis_beta3,alis_soft_beta3,transport seed=0,1,2 "${protocol[@]}" "$@"
python -m steglight report $sweep -o $sweep/report
