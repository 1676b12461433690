"""A linear way to hide one picture in another, for a network to start from and correct.

Each folded square is taken as the DCT bands of three opponent colours. Photographs leave the finest
bands of colour nearly empty, so those can carry the secret's strongest bands, scaled down.
"""

import numpy as np
import scipy.fft
import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from steglight.arrays import Array
from steglight.nets.pair import padded

OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
# In 8-bit levels, for each colour of everyday photographs: the RMS of the colour itself, and that
# of a band at the frequency f, as a / f^p.
SPECTRA = ((100, 13, 1.1), (22, 0.7, 2), (14, 0.45, 2))
# About how far a stego's band is from its cover's, in levels. No band is taken to be weaker.
CHANGE = 2.0
# Gives a band of RMS s the RMS `STRENGTH * sqrt(s)`, which shares out the least error.
STRENGTH = 0.4
# In rounding, a squared error in the revealed secret counts as so much of one in the cover.
SECRET_WEIGHT = 0.15


class Bands(nn.Module):
    """Inputs and outputs in which all bands have about the same size, and a shortcut between them.

    In pixels, what a stego carries is a thousandth of the signal, and takes hours to find.
    """

    analysis: Tensor
    to_change: Tensor
    to_secret: Tensor
    feedback: Tensor

    def __init__(self, fold: int) -> None:
        super().__init__()
        self.fold = fold
        basis, rms = _spectrum(fold)
        input_unit = np.maximum(rms, CHANGE)
        secret_unit = np.sqrt(10 * input_unit)
        count = len(rms)
        self.hiding = nn.Conv2d(2 * count, count, 3, padding=1, bias=False)
        self.revealing = nn.Conv2d(count, count, 3, padding=1, bias=False)
        hiding, revealing = (
            layer.weight.data.zero_()[:, :, 1, 1] for layer in (self.hiding, self.revealing)
        )
        rounding_cost = np.ones(count)
        rising = rms.argsort(kind="stable")
        for weak, strong in zip(rising[: count // 2], rising[::-1], strict=False):
            gain = STRENGTH / np.sqrt(rms[strong])
            hiding[weak, weak] = -input_unit[weak] / CHANGE
            hiding[weak, count + strong] = gain * input_unit[strong] / CHANGE
            revealing[strong, weak] = input_unit[weak] / gain / secret_unit[strong]
            rounding_cost[weak] += SECRET_WEIGHT / gain**2

        # Row i is the change to the later samples that best makes up for an error in sample i.
        factor = np.linalg.cholesky(basis.T / rounding_cost @ basis).T
        for name, matrix in {
            "analysis": basis.T * 255 / input_unit,
            "to_change": basis * CHANGE / 255,
            "to_secret": basis * secret_unit[:, None] / 255,
            "feedback": factor / np.diag(factor)[:, None],
        }.items():
            self.register_buffer(name, torch.tensor(matrix, dtype=torch.float32))

    def features(self, image: Tensor) -> Tensor:
        return _mixed(self._folded(image) - 0.5, self.analysis)

    def stego(self, cover: Tensor, inputs: Tensor, correction: Tensor) -> Tensor:
        """`inputs` are the features of the cover and of the secret, joined."""
        change = _mixed(self.hiding(inputs) + correction, self.to_change)
        exact = (self._folded(cover) + change).clamp(0, 1)
        rounded = self._rounded(exact.detach() * 255) / 255
        return self._unfolded(rounded + (exact - exact.detach()), cover)

    def secret(self, stego: Tensor, inputs: Tensor, correction: Tensor) -> Tensor:
        secret = 0.5 + _mixed(self.revealing(inputs) + correction, self.to_secret)
        return self._unfolded(secret, stego)

    def _rounded(self, levels: Tensor) -> Tensor:
        """Error diffusion within each square, away from the bands that the receiver amplifies."""
        levels = levels.movedim(1, 0).contiguous()
        for index, shares in enumerate(self.feedback):
            error = levels[index] - levels[index].round().clamp(0, 255)
            levels[index:].addcmul_(shares[index:, None, None, None], error, value=-1)
        return levels.round().movedim(0, 1)

    def _folded(self, image: Tensor) -> Tensor:
        return pixel_unshuffle(padded(image, self.fold), self.fold)

    def _unfolded(self, features: Tensor, like: Tensor) -> Tensor:
        height, width = like.shape[2:]
        return pixel_shuffle(features, self.fold)[:, :, :height, :width]


def _mixed(features: Tensor, matrix: Tensor) -> Tensor:
    """The weak bands are small differences of large numbers, which half precision would lose."""
    with torch.autocast(features.device.type, enabled=False):
        return (features.float().movedim(1, 3).contiguous() @ matrix).movedim(3, 1)


def _spectrum(fold: int) -> tuple[Array, Array]:
    """An orthonormal row for each band, and its usual RMS."""
    cosines = scipy.fft.dct(np.eye(fold), axis=0, norm="ortho")
    frequencies = np.hypot(*np.mgrid[:fold, :fold]).ravel()[1:] / fold
    rms = [np.r_[whole * fold, scale / frequencies**power] for whole, scale, power in SPECTRA]
    return np.kron(OPPONENTS, np.kron(cosines, cosines)), np.concatenate(rms)
