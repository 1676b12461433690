"""Make the runs behind docs/results.md, and save each one's results under experiments/results/.

    python experiments/record.py DATA RUNS [PATTERN ...]

DATA holds the image folders that docs/results.md lists. A run that is already finished in RUNS is
only copied. The runs that need a GPU are made by gpu.py.
"""

import json
import shlex
import sys
from fnmatch import fnmatch
from pathlib import Path

from steglight import cli
from steglight.evaluation.results import read_run

RESULTS = Path(__file__).parent / "results"
STANDARD = "data=folder data.test=DATA/standard"
KODAK = "data=folder data.test=DATA/kodak"
ALL_GREY = "data=folder data.test=[DATA/standard,DATA/kodak,DATA/bossbase]"
VOC = "data=folder data.test=DATA/voc secrets=folder"
PAIRS = f"{VOC} secrets.test=DATA/resisc45/test"
TRAINED_PAIRS = f"{PAIRS} data.train=DATA/bsds secrets.train=DATA/resisc45/train"
LONG = "datamodule.crop=48 module.ramp=0.03 module.warmup=0.004"

RUNS = {
    "transport": f"experiment=transport recipe=paper {STANDARD} "
    "data.train=[DATA/cid22,DATA/sipi-misc]",
    "transport_quick": "experiment=transport data.test=DATA/standard",
    "lsb": f"experiment=lsb {PAIRS}",
    "lsb_sample": "experiment=lsb",
    "baluja": f"experiment=baluja {TRAINED_PAIRS}",
    "tdhn_sample": "experiment=tdhn",
    "tdhn_long": f"experiment=tdhn {TRAINED_PAIRS} {LONG} datamodule.steps=3500 "
    "module.optimizer.lr=3e-3 network.stem_width=16 network.hide_width=48 network.reveal_width=32",
    "baluja_long": f"experiment=baluja {TRAINED_PAIRS} {LONG} datamodule.steps=2650 "
    "module.optimizer.lr=6e-4 network.widths=[32,16,16]",
    "locvar_beta3_standard": f"experiment=locvar_beta3 {STANDARD}",
}
for seed in range(3):
    RUNS[f"tdhn_seed{seed}"] = f"experiment=tdhn {TRAINED_PAIRS} seed={seed}"
for name in ("tdhn_long", "baluja_long"):
    RUNS[f"{name}_aid"] = f"ckpt=RUNS/{name} {VOC} secrets.test=DATA/aid"
for plane in range(1, 5):
    RUNS[f"alis_beta{plane}_standard"] = f"experiment=alis_beta{plane} data.test=DATA/standard"
    RUNS[f"alis_beta{plane}"] = f"ckpt=RUNS/alis_beta{plane}_standard {ALL_GREY}"
    for name in ("locvar", "rs"):
        RUNS[f"{name}_beta{plane}"] = f"experiment={name}_beta{plane} {ALL_GREY}"
for name in ("transport_shipped", "pee"):
    RUNS[f"{name}_kodak_10000"] = f"experiment={name} {KODAK} payload=10000"
    for payload in ("10000", "20000", "0.5bpp"):
        RUNS[f"{name}_{payload}"] = f"experiment={name} {STANDARD} payload={payload}"
RUNS["mhm_kodak_10000"] = f"experiment=mhm {KODAK} payload=10000"
for payload in ("10000", "20000"):
    RUNS[f"mhm_{payload}"] = f"experiment=mhm {STANDARD} payload={payload}"
RUNS["transport_jpeg"] = f"experiment=transport_jpeg recipe=full {STANDARD} data.train=DATA/cid22"
for name in ("transport_jpeg_shipped", "huang"):
    RUNS[f"{name}_kodak"] = f"experiment={name} {KODAK} datamodule.colour=true"
    for quality in (50, 80, 95):
        RUNS[f"{name}_q{quality}"] = f"experiment={name} {STANDARD} data.quality={quality}"
for floor in (44.4, 50):
    RUNS[f"codec_{floor}"] = f"experiment=codec {PAIRS} method.psnr={floor}"
    RUNS[f"codec_kodak_{floor}"] = f"experiment=codec {KODAK} data.size=256 method.psnr={floor}"

# With so few images, an epoch is made many passes long, and ALIS gets jitter against memorising.
GPU_RUNS = {
    "alis_beta3_paper": f"experiment=alis_beta3 recipe=paper {STANDARD} "
    "data.train=[DATA/cid22,DATA/sipi-misc,DATA/bsds] datamodule.jitter=true "
    "trainer.max_epochs=10 datamodule.steps=800",
    "tdhn_paper": f"experiment=tdhn recipe=paper {TRAINED_PAIRS} "
    "trainer.max_epochs=10 datamodule.steps=800",
    "tdhn_paper_aid": f"ckpt=RUNS/tdhn_paper {VOC} secrets.test=DATA/aid",
}


def record(name, data, runs):
    words, folder = (RUNS | GPU_RUNS)[name].split(), runs / name
    if not (folder / "results.json").exists():
        typed = [word.replace("DATA/", f"{data}/").replace("RUNS/", f"{runs}/") for word in words]
        sys.argv = ["steglight", *typed, f"hydra.run.dir={folder}", "wandb.mode=disabled"]
        cli.main()
    run = read_run(folder / "results.json")
    results = run.results | {"overrides": words, "command": f"steglight {shlex.join(words)}"}
    if len(run.rows) <= 6:
        results["per_image"] = json.loads(run.rows.to_json(orient="records"))
    (RESULTS / f"{name}.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    data, runs, *patterns = sys.argv[1:]
    RESULTS.mkdir(exist_ok=True)
    for name in RUNS:
        if any(fnmatch(name, pattern) for pattern in patterns or ["*"]):
            record(name, Path(data).absolute(), Path(runs).absolute())
