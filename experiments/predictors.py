"""Mean PSNR through `steglight.embed` with each shipped predictor, to a peak of 255.

python experiments/predictors.py DATA
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import PIL.Image
import pydicom.data
from skimage import data

import steglight
from steglight.quality import psnr

DATA = Path(sys.argv[1])


def pictures(pattern, mode="L", every=1):
    paths = sorted(DATA.glob(pattern))[::every]
    return [np.asarray(PIL.Image.open(path).convert(mode)) for path in paths]


def mean_psnr(covers, model, size=None):
    figures = []
    for cover in covers:
        payload = np.random.default_rng(0).bytes(size or cover.size // 200)
        stego = steglight.embed(cover, payload, passphrase=None, model=model)
        extracted, restored = steglight.extract(stego, passphrase=None)
        assert extracted == payload and np.array_equal(restored, cover)
        figures.append(psnr(cover, stego, 255))
    return f"{np.mean(figures):.2f}"


DICOM = "CT_small.dcm", "examples_overlay.dcm", "J2K_pixelrep_mismatch.dcm"
STRETCHED = pictures("sipi-misc/7.1.*")
HELD_OUT = {
    "bsds, grey": pictures("bsds/*", every=10),
    "scikit-image, grey": [data.camera(), data.brick(), data.grass(), data.gravel(), data.coins()],
    "scikit-image, colour": [data.astronaut(), data.coffee(), data.chelsea()],
    "pydicom, CT and MR": [pydicom.data.get_testdata_file(n, read=True).pixel_array for n in DICOM],
}
for name, covers in HELD_OUT.items():
    print(name, len(covers), *(mean_psnr(covers, model) for model in (None, "transport_2")))
with patch("steglight.methods.transport.gaps.find", return_value={}):
    print("stretched scans without gaps", len(STRETCHED), mean_psnr(STRETCHED, None))
print("with them", mean_psnr(STRETCHED, None))
for folder, size in (("standard", 1250), ("standard", 2500), ("kodak", 1250)):
    covers = pictures(f"{folder}/*")
    print(folder, 8 * size, *(mean_psnr(covers, model, size) for model in (None, "transport_2")))
