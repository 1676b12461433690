"""Make the runs behind docs/results.md, and save each one's results under experiments/results/.

    python experiments/record.py DATA RUNS [PATTERN ...]

DATA holds the image folders that docs/results.md lists. A run that is already finished in RUNS is
only copied. Those in GPU_RUNS are made only by name, as gpu.py does.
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
FREE_GREY = f"{STANDARD} data.train=DATA/cid22"
FREE_PAIRS = f"{PAIRS} data.train=DATA/cid22 secrets.train=DATA/cid22"
NO_SHORTCUT = (
    "network.shortcut=false network.stem_width=16 network.hide_width=48 network.reveal_width=32"
)
FREE_TDHN = (
    f"{FREE_PAIRS} {NO_SHORTCUT} network.fold=2 datamodule.batch_size=4 datamodule.crop=48 "
    "datamodule.jitter=true"
)
PLAIN_LOSS = "optimizer=soap module.logarithmic=false module.cover_coarse=0 datamodule.jitter=false"
LONG = f"{PLAIN_LOSS} datamodule.crop=48 module.ramp=0.03 module.warmup=0.004"

RUNS = {
    "transport": f"experiment=transport recipe=paper {STANDARD} network.wide=false "
    "datamodule.sensors=0 data.train=[DATA/cid22,DATA/sipi-misc]",
    "transport_full": f"experiment=transport recipe=full {FREE_GREY}",
    "transport_combs": f"experiment=transport recipe=full init=RUNS/transport_full {FREE_GREY} "
    "datamodule.combs=0.15 datamodule.sensors=0.12 module.optimizer.lr=8e-4 module.decay=1 "
    "trainer.max_epochs=2",
    "transport_quick": "experiment=transport data.test=DATA/standard",
    "lsb": f"experiment=lsb {PAIRS}",
    "lsb_sample": "experiment=lsb",
    "baluja": f"experiment=baluja {TRAINED_PAIRS} optimizer=soap",
    "baluja_logarithmic": f"experiment=baluja {TRAINED_PAIRS} module.logarithmic=true "
    "module.cover_coarse=4 datamodule.jitter=true",
    "udh": f"experiment=udh {TRAINED_PAIRS}",
    "tdhn_seed0": f"experiment=tdhn {TRAINED_PAIRS} seed=0",
    "alis_sample": "experiment=alis_beta3",
    "tdhn_full": f"experiment=tdhn recipe=full {TRAINED_PAIRS}",
    "tdhn_linear": f"experiment=tdhn recipe=full {TRAINED_PAIRS} module.optimizer.lr=1e-12 "
    "trainer.max_epochs=1 datamodule.steps=1",
    "tdhn_free": f"experiment=tdhn recipe=full {FREE_TDHN} module.secret_mse=0.8 "
    "module.ramp=0.03 module.optimizer.lr=1e-3 datamodule.steps=3000",
    "tdhn_shipped": f"experiment=tdhn recipe=full init=RUNS/tdhn_free {FREE_TDHN} "
    "module.secret_mse=0.35 module.ramp=0 module.decay=1 module.optimizer.lr=2e-4 "
    "trainer.max_epochs=1 datamodule.steps=1500",
    "tdhn_long": f"experiment=tdhn {TRAINED_PAIRS} {LONG} datamodule.steps=3500 "
    "module.optimizer.lr=3e-3 network.stem_width=16 network.hide_width=48 network.reveal_width=32 "
    "datamodule.batch_size=4",
    "baluja_long": f"experiment=baluja {TRAINED_PAIRS} {LONG} datamodule.steps=2650 "
    "module.optimizer.lr=6e-4 network.widths=[32,16,16]",
    "locvar_beta3_standard": f"experiment=locvar_beta3 {STANDARD}",
}
for seed in range(3):
    RUNS[f"tdhn_sample_seed{seed}"] = f"experiment=tdhn seed={seed}"
    RUNS[f"hinet_seed{seed}"] = f"experiment=hinet {TRAINED_PAIRS} seed={seed}"
ROBUST = f"experiment=hinet {TRAINED_PAIRS} datamodule.jitter=false network.low_frequency=0"
ROBUST += " module.secret_mse=0.5 datamodule.crop=48 trainer.max_epochs=3 datamodule.steps=1300"
RUNS["hinet_jpeg80"] = f"{ROBUST} module.channels=[jpeg80] channels=[jpeg80,jpeg90]"
RUNS["hinet_noise10"] = f"{ROBUST} module.channels=[noise10] channels=[noise10]"
for name in ("tdhn_long", "baluja_long"):
    RUNS[f"{name}_aid"] = f"ckpt=RUNS/{name} {VOC} secrets.test=DATA/aid"
for plane in range(1, 5):
    RUNS[f"alis_beta{plane}_standard"] = f"experiment=alis_beta{plane} data.test=DATA/standard"
    RUNS[f"alis_beta{plane}"] = f"ckpt=RUNS/alis_beta{plane}_standard {ALL_GREY}"
    for name in ("locvar", "rs"):
        RUNS[f"{name}_beta{plane}"] = f"experiment={name}_beta{plane} {ALL_GREY}"
COMPACT = f"{FREE_GREY} module.adversarial=none"
MIXED = f"{COMPACT} datamodule.unjittered=0.5 trainer.max_epochs=2"
for plane in range(1, 4):
    RUNS[f"alis_beta{plane}_shipped"] = f"experiment=alis_beta{plane} {MIXED} datamodule.steps=2500"
# At plane 4 whole regions are in doubt, so its generator sees further and learns for longer.
RUNS["alis_beta4_first"] = (
    f"experiment=alis_beta4 {COMPACT} optimizer=soap_merged datamodule.crop=48 "
    "network.dilations=[1,2,4,8,2,1] datamodule.batch_size=4 datamodule.grain=3 "
    "datamodule.jitter=false trainer.max_epochs=4 datamodule.steps=1500"
)
RUNS["alis_beta4_shipped"] = (
    f"experiment=alis_beta4 init=RUNS/alis_beta4_first {MIXED} optimizer=soap_merged "
    "datamodule.crop=48 module.optimizer.lr=1e-3 module.decay=0.9 "
    "datamodule.steps=1100"
)
RUNS["alis_soft_beta3"] = f"experiment=alis_soft_beta3 ckpt=shipped {STANDARD}"
for name in ("transport_shipped", "pee"):
    RUNS[f"{name}_kodak_10000"] = f"experiment={name} {KODAK} payload=10000"
    for payload in ("10000", "20000", "0.5bpp"):
        RUNS[f"{name}_{payload}"] = f"experiment={name} {STANDARD} payload={payload}"
for name in ("rs_beta3", "locvar_beta3", "alis_beta3", "alis_soft_beta3"):
    model = "ckpt=shipped baseline=none" * name.startswith("alis")
    RUNS[f"{name}_10000"] = f"experiment={name} {model} {STANDARD} data.size=512 payload=10000"
RUNS["mhm_kodak_10000"] = f"experiment=mhm {KODAK} payload=10000"
for payload in ("10000", "20000"):
    RUNS[f"mhm_{payload}"] = f"experiment=mhm {STANDARD} payload={payload}"
RUNS["transport_jpeg"] = f"experiment=transport_jpeg recipe=full {STANDARD} data.train=DATA/cid22"
for name in ("transport_jpeg_shipped", "huang"):
    RUNS[f"{name}_kodak"] = f"experiment={name} {KODAK} datamodule.colour=true"
    for quality in (50, 80, 95):
        RUNS[f"{name}_q{quality}"] = f"experiment={name} {STANDARD} data.quality={quality}"
RUNS["stamp_kodak"] = f"experiment=stamp {KODAK}"
for floor in (44.4, 50):
    RUNS[f"codec_{floor}"] = f"experiment=codec {PAIRS} method.psnr={floor}"
    RUNS[f"codec_kodak_{floor}"] = f"experiment=codec {KODAK} data.size=256 method.psnr={floor}"

# These take up to hours of one core each, or minutes of a GPU. They go from short to long.
GPU_RUNS = {
    f"alis_beta{plane}_full": f"experiment=alis_beta{plane} recipe=full {FREE_GREY}"
    for plane in (3, 1, 2, 4)
}
GPU_RUNS |= {
    "tdhn_unfolded": f"experiment=tdhn recipe=full {TRAINED_PAIRS} {NO_SHORTCUT} network.fold=1 "
    "network.checkerboard=true module.ramp=0.03 module.cover_coarse=4 module.optimizer.lr=1e-3 "
    "datamodule.batch_size=4 datamodule.crop=32 trainer.max_epochs=3 datamodule.steps=9000",
    "hinet_full": f"experiment=hinet recipe=full {TRAINED_PAIRS} channels=[noise1]",
    # With so few images, an epoch is made many passes long, and ALIS gets jitter.
    "alis_beta3_paper": f"experiment=alis_beta3 recipe=paper {STANDARD} "
    "data.train=[DATA/cid22,DATA/sipi-misc,DATA/bsds] datamodule.jitter=true "
    "trainer.max_epochs=10 datamodule.steps=800",
    "tdhn_paper": f"experiment=tdhn recipe=paper {TRAINED_PAIRS} "
    "trainer.max_epochs=10 datamodule.steps=800",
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
    text = json.dumps(results, indent=1).replace(f"{runs}/", "RUNS/")
    (RESULTS / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    data, runs, *patterns = sys.argv[1:]
    RESULTS.mkdir(exist_ok=True)
    for name in RUNS | GPU_RUNS if patterns else RUNS:
        if any(fnmatch(name, pattern) for pattern in patterns or ["*"]):
            record(name, Path(data).absolute(), Path(runs).absolute())
