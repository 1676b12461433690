"""Record both paper recipes on a GPU, open its stegos on the CPU, and time its training.

    python experiments/gpu.py DATA RUNS [PATTERN ...]

The arguments are as for record.py. With a PATTERN, the timing is left out.
"""

import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import torch
from record import GPU_RUNS, record

from steglight.data.cache import load
from steglight.data.sources import images_in
from steglight.evaluation.metrics import psnr
from steglight.methods.deep import Deep
from steglight.methods.rs import alis
from steglight.models import restore
from steglight.nets.modelfile import ModelFile


def images(folder, mode, side):
    found = load(images_in(str(folder)), mode, side)
    return [found[index] for index in range(min(len(found), 12))]


def check_alis(networks, data):
    sender, receiver = (alis(network, network.generator.plane) for network in networks)
    exact = []
    for cover in [*images(data / "standard", "L", 256), *images(data / "bossbase", "L", 256)]:
        if payload := np.random.default_rng(0).bytes(sender.capacity(cover)):
            extracted, restored = receiver.extract(sender.embed(cover, payload))
            exact.append(extracted == payload and np.array_equal(restored, cover))
    print(f"ALIS: {sum(exact)} of {len(exact)} stegos from the GPU came back exactly on the CPU")
    assert exact and all(exact)


def check_pair(networks, data):
    sender, receiver = map(Deep, networks)
    gaps = []
    secrets = images(data / "aid", "RGB", 224)
    for cover, secret in zip(images(data / "voc", "RGB", 224), secrets, strict=True):
        stego = sender.hide(cover, secret)
        gaps.append(psnr(secret, sender.reveal(stego)) - psnr(secret, receiver.reveal(stego)))
    print(f"Secrets revealed on the CPU are within {max(map(abs, gaps)):.5f} dB of the GPU's")
    assert max(map(abs, gaps)) < 0.01


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA GPU.")
    data, runs = (Path(path).absolute() for path in sys.argv[1:3])
    patterns = sys.argv[3:]
    for name in GPU_RUNS:
        if patterns and not any(fnmatch(name, pattern) for pattern in patterns):
            continue
        record(name, data, runs)
        if (file := runs / name / "model.safetensors").exists():
            networks = [restore(ModelFile.read(file), device) for device in ("cuda", "cpu")]
            (check_alis if name.startswith("alis") else check_pair)(networks, data)
    if not patterns:
        benchmark = Path(__file__).with_name("benchmark.py")
        subprocess.run([sys.executable, benchmark, "tuning", "lightning"], check=True)
