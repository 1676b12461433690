"""The figures under "Steganalysis" in docs/results.md.

    python experiments/steganalysis.py DATA RUNS [PATTERN ...]

It makes the runs whose names match, and saves their results as record.py does. The pattern `code`
measures the syndrome-trellis code instead. That needs conseal, and `srmq1` needs sealwatch.
The runs of TDHN, HiNet and Baluja test the models that record.py has left in RUNS.
"""

import sys
import time
from fnmatch import fnmatch
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import PIL.Image
import record
from scipy.optimize import brentq

from steglight.data.sources import Source
from steglight.methods.additive import Adaptive, hill
from steglight.methods.codec import Codec
from steglight.methods.lsb import LSB
from steglight.steganalysis.linear import Linear

TILES = "data=folder data.size=null data.tile=256"
QUARTERS = f"{TILES} data.test=DATA/cid22"
OTHERS = f"{TILES} data.test=DATA/bsds +trainer.limit_test_batches=100"
GREY = "experiment=folders data.test=RUNS/grey/covers detector.separator=_ data.stegos=RUNS/grey"
# One quarter each of so many pictures, since SRMQ1 takes seconds for every image.
FEW = 80
FEW_PAIRS = "experiment=hill data=folder data.test=RUNS/grey/few"

RUNS = {
    "lsbm_cnn": f"experiment=lsbm {QUARTERS} detector=cnn",
    "hill_cnn": f"experiment=hill {QUARTERS} detector=cnn",
    "codec_cnn": f"{GREY}/codec name=codec detector=cnn",
    "lsbm": f"experiment=lsbm {QUARTERS} detector=spam",
    "hill": f"experiment=hill {QUARTERS} detector=spam",
    "embed": f"experiment=transport_shipped payload=0.04bpp {QUARTERS} detector=spam "
    "allow_training_images=true",
    "codec": f"{GREY}/codec name=codec",
    "lsb": f"{GREY}/lsb name=lsb",
    "unchanged": f"{GREY}/covers name=unchanged",
    "shuffled": f"experiment=lsbm {QUARTERS} detector=spam detector.shuffle_labels=true",
    "srmq1": f"{FEW_PAIRS} detector=spam detector.name=srmq1 detector._target_=__main__.Ensemble "
    "detector.features._target_=__main__.srmq1",
    "few_cnn": f"{FEW_PAIRS} detector=cnn detector.rounds=5 detector.epochs=1 "
    "detector.steps=700 detector.crop=40",
}
for model in ("tdhn_seed0", "hinet_seed0", "baluja_logarithmic"):
    RUNS[model.partition("_")[0]] = (
        f"ckpt=RUNS/{model} data=folder data.test=DATA/cid22 detector=spam"
    )
# The shipped models learnt from cid22, so all methods meet on other covers.
for name, settings in {
    "lsbm": "",
    "hill": "",
    "stamp": "channels=[] data.tile=320",
    "transport_shipped": "payload=0.04bpp",
    "mhm": "payload=0.04bpp",
    "pee": "payload=0.04bpp",
    "rs_beta3": "",
    "locvar_beta3": "",
    "alis_beta3": "ckpt=shipped baseline=none",
    "alis_soft_beta3": "ckpt=shipped baseline=none",
    "transport_jpeg_shipped": "payload=0.04bpp",
    "huang": "payload=0.04bpp",
    "lsb": "",
    "codec": "",
    "tdhn": "ckpt=shipped",
}.items():
    RUNS[f"bsds_{name}"] = f"experiment={name} {OTHERS} {settings} detector=spam"


def quarters(data):
    return Source(test=data / "cid22", tile=256).split("L", "L").test


def write_grey_pairs(data, folder):
    """The hiding task is in colour, so its grey stegos go through folders."""
    covers = quarters(data)
    for at, name in enumerate(covers.names):
        cover, secret = covers[at], covers[(at + 4) % len(covers)]
        images = {"covers": cover, "codec": Codec(45, 0).hide(cover, secret)}
        images["lsb"] = LSB().hide(cover, secret)
        if at % 4 == at // 4 % 4 and at < 4 * FEW:
            images["few"] = cover
        for kind, image in images.items():
            (folder / kind).mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(image).save(folder / kind / f"{name.replace('.png#', '_')}.pgm")


def sealwatch():
    # Only its networks use torchvision, which does not import beside the CPU build of torch.
    sys.modules["torchvision"] = sys.modules["torchvision.transforms"] = MagicMock()
    import sealwatch

    del sys.modules["torchvision"], sys.modules["torchvision.transforms"]
    return sealwatch


def srmq1(image):
    return sealwatch().tools.flatten(sealwatch().srmq1.extract(image))


class Ensemble(Linear):
    """sealwatch's classifier, with its own search for the settings, on the detector's folds."""

    def scores(self, round, bench):
        train, others = (
            np.stack([self._features_of(pair) for pair in pairs], axis=1)
            for pairs in (round.train, round.validation + round.test)
        )
        started = time.process_time()
        trainer = sealwatch().ensemble_classifier.FldEnsembleTrainer(*train, seed=0, verbose=0)
        ensemble, _ = trainer.train()
        print(f"The ensemble took {time.process_time() - started:.1f} s")
        return np.stack([ensemble.predict_confidence(each) for each in others], axis=1)


def bound(costs, total):
    """The most bits that changes with that expected `total` cost can hold."""

    def gibbs(log_price):
        weights = np.exp(-np.exp(log_price) * costs)
        return weights, 1 + weights.sum(axis=0)

    def excess(log_price):
        weights, sums = gibbs(log_price)
        return (weights * costs / sums).sum() - total

    log_price = brentq(excess, -30, 10, xtol=1e-6)
    return (np.exp(log_price) * total + np.log(gibbs(log_price)[1]).sum()) / np.log(2)


def measure_code(data):
    """On one quarter of every second picture. The bound uses conseal's costs."""
    from conseal.hill import compute_cost_adjusted

    covers, random = quarters(data), np.random.default_rng(0)
    covers = [covers[at + at // 8 % 4] for at in range(0, len(covers), 8)]
    theirs = [np.array(compute_cost_adjusted(cover), float) for cover in covers]
    gap = abs(np.array([hill(cover) for cover in covers]) / np.min(theirs, axis=1) - 1).max()
    print(f"{len(covers)} covers. Costs differ from conseal's by at most {gap:.1e} of them")
    Adaptive().embed(covers[0], b"")
    for height, rate in ((12, 0.4), (12, 0.1), (10, 0.4)):
        method, losses, seconds = Adaptive(height=height), [], []
        for cover, costs in zip(covers, theirs, strict=True):
            payload, started = random.bytes(round(rate * cover.size / 8)), time.process_time()
            stego = method.embed(cover, payload)
            seconds.append(time.process_time() - started)
            assert method.extract(stego) == payload
            total = costs[0][stego > cover].sum() + costs[1][stego < cover].sum()
            losses.append(1 - 8 * len(payload) / bound(costs, total))
        print(
            f"Height {height}, {rate} bpp: loses {np.mean(losses):.1%}, median "
            f"{np.median(losses):.1%}, at most {max(losses):.1%}; {np.median(seconds):.3f} s"
        )


if __name__ == "__main__":
    data, runs = (Path(folder).absolute() for folder in sys.argv[1:3])
    record.RUNS |= {f"detect_{name}": words for name, words in RUNS.items()}
    for pattern in sys.argv[3:] or ["code", "*"]:
        if pattern == "code":
            measure_code(data)
        for name in (name for name in RUNS if fnmatch(name, pattern)):
            if "RUNS/grey" in RUNS[name] and not (runs / "grey").exists():
                write_grey_pairs(data, runs / "grey")
            record.record(f"detect_{name}", data, runs)
