#!/usr/bin/env bash
# Every hiding method on one protocol, with three seeds where it learns, and the page that compares
# them. Arguments are passed on as overrides: the data, recipe=full, channels=standard.
set -euo pipefail

sweep=multirun/compare_hiding
python -m steglight -m experiment=lsb,codec hydra.sweep.dir=$sweep "$@"
python -m steglight -m experiment=baluja,tdhn,udh,hinet seed=0,1,2 hydra.sweep.dir=$sweep "$@"
python -m steglight report $sweep -o $sweep/report
