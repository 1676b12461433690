"""Make stegos with a run's model on the GPU, and open them on the CPU with its oldest instructions.

python experiments/across_devices.py DATA RUN
"""

import os
import sys
from pathlib import Path

# These are read when torch loads.
os.environ |= {
    "ATEN_CPU_CAPABILITY": "default",
    "ONEDNN_MAX_CPU_ISA": "SSE41",
    "MKL_ENABLE_INSTRUCTIONS": "SSE4_2",
}

import numpy as np

from steglight.data.cache import load
from steglight.data.sources import images_in
from steglight.evaluation.metrics import psnr
from steglight.methods.alis.exact import ExactGenerator
from steglight.methods.alis.reference import alis
from steglight.methods.deep import Deep
from steglight.models import restore
from steglight.nets.modelfile import ModelFile


def images(folder, mode, side):
    found = load(images_in(str(folder)), mode, side)
    return [found[index] for index in range(6)]


def check_alis(networks, data):
    sender, receiver = (alis(network, network.generator.plane) for network in networks)
    exact = []
    for cover in images(data / "standard", "L", 256):
        if payload := np.random.default_rng(0).bytes(sender.capacity(cover)):
            extracted, restored = receiver.extract(sender.embed(cover, payload))
            exact.append(extracted == payload and np.array_equal(restored, cover))
    print(f"{sum(exact)} of {len(exact)} stegos from the GPU came back exactly on the CPU")
    assert exact and all(exact)


def check_pair(networks, data):
    sender, receiver = map(Deep, networks)
    gaps = []
    secrets = images(data / "resisc45" / "test", "RGB", 224)
    for cover, secret in zip(images(data / "voc", "RGB", 224), secrets, strict=True):
        stego = sender.hide(cover, secret)
        gaps.append(psnr(secret, sender.reveal(stego)) - psnr(secret, receiver.reveal(stego)))
    print(f"Secrets revealed on the CPU are within {max(map(abs, gaps)):.5f} dB of the GPU's")
    assert max(map(abs, gaps)) < 0.01


if __name__ == "__main__":
    data, run = map(Path, sys.argv[1:])
    networks = [restore(ModelFile.read(run), device) for device in ("cuda", "cpu")]
    (check_alis if isinstance(networks[0], ExactGenerator) else check_pair)(networks, data)
