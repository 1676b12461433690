"""Hide an image by compressing it, sealing it, and writing the bytes into the cover.

A saved PNG is a noiseless channel, so nothing is lost by doing these jobs apart.
"""

import math
from dataclasses import replace

from steglight import quality
from steglight.arrays import Image
from steglight.coding import bits, trellis
from steglight.coding.envelope import TAG, Keyring
from steglight.errors import BadImage, BadSetting, CheckFailed, NoPayload, NoRoom, SteglightError
from steglight.limits import COVER_PSNR, SECRET_PSNR
from steglight.methods.codec import compression
from steglight.methods.codec.carrier import Carrier
from steglight.methods.peaks import Secret, peak_of
from steglight.methods.samples import Rules, as_frames, from_planes, scattered, to_planes

CONTEXT = b"steglight hidden image"
PROBE_SAMPLES = 1 << 14
# The trellis's squared error at one bit a sample. It is about four times that for each bit more.
ERROR_AT_ONE_BIT = 0.27
AIM = 0.985  # The share of the allowed error to aim at, so that the first attempt keeps the floor.
ATTEMPTS = 12


class Codec:
    """`psnr` is a floor for the stego, and `secret_psnr` one for the secret, in dB."""

    def __init__(
        self,
        psnr: float = COVER_PSNR,
        secret_psnr: float = SECRET_PSNR,
        passphrase: str | Keyring | None = None,
    ) -> None:
        if not (0 < psnr < 200 and secret_psnr >= 0):
            raise BadSetting(
                f"{psnr} dB and {secret_psnr} dB are not floors that an image can keep"
            )
        self.psnr = psnr
        self.secret_psnr = secret_psnr
        self.keyring = Keyring.of(passphrase)

    def hide(
        self,
        cover: Image,
        secret: Image | Secret,
        rules: Rules | None = None,
        declared_peak: int | None = None,
    ) -> Image:
        secret = secret if isinstance(secret, Secret) else Secret(secret)
        if as_frames(secret.image).shape[3] > 255 or secret.image.ndim == 4:
            raise BadImage("a secret is one frame, of at most 255 bands")
        rules = rules or Rules.of(cover)
        original = to_planes(cover)
        carrier = Carrier.prepare(original.copy(), 8 * cover.itemsize, rules, self.keyring)
        # Alpha and no-data do not count, or they would let the rest fall below the floor.
        count = sum(carrier.counts)
        allowed = count * peak_of(cover, rules, declared_peak) ** 2 / 10 ** (self.psnr / 10)
        # Half of the salt's and the header's low bits flip.
        reserved = (len(carrier.salt) + len(carrier.place.samples)) / 2
        rate = _probed_rate(carrier, AIM * (allowed - reserved) / max(count, 1))
        for attempt in range(ATTEMPTS):
            code, decoded = compression.compress(secret.image, int(rate * count / 8) - TAG)
            self._check_quality(secret, decoded)
            data = carrier.key.seal(code, CONTEXT)
            stego = carrier.write(data)
            error = quality.squared_error(original, stego)
            if error <= allowed:
                if replace(carrier, planes=stego).read(len(data)) != data:
                    raise CheckFailed("the stego failed its own check")
                return from_planes(stego, cover)
            rate = _rescaled(8 * len(data) / count, AIM ** (1 + attempt) * allowed / error)
        raise NoRoom(f"the cover cannot keep {self.psnr:g} dB: lower that floor")

    def reveal(self, stego: Image) -> Image:
        carrier, size = Carrier.open(to_planes(stego), 8 * stego.itemsize, self.keyring)
        return compression.decompress(carrier.key.unseal(carrier.read(size), CONTEXT))

    def recognises(self, image: Image) -> bool:
        """Whether the image shows a header under this passphrase, even if it was altered since."""
        try:
            Carrier.open(to_planes(image), 8 * image.itemsize, self.keyring)
        except SteglightError as error:
            return not isinstance(error, NoPayload)
        return True

    def _check_quality(self, secret: Secret, decoded: Image) -> None:
        reached = secret.psnr(decoded)
        if reached < self.secret_psnr:
            raise NoRoom(
                f"the secret would come back at {reached:.1f} dB, under its floor of "
                f"{self.secret_psnr:g} dB: use a larger cover or a smaller secret, or lower the "
                "cover's floor (psnr) or the secret's (secret_psnr)"
            )


def _rescaled(rate: float, factor: float) -> float:
    """The bits a sample at which the error is `factor` times that at `rate`."""
    error = factor * (rate if rate < 1 else 4 ** (rate - 1))
    return error if error < 1 else 1 + math.log2(error) / 2


def _probed_rate(carrier: Carrier, error: float) -> float:
    """The rate that costs `error` a sample, tried on a few: white and black ones cost more."""
    planes, rules = carrier.planes, carrier.rules
    samples = scattered(PROBE_SAMPLES, planes.size)
    values = planes.ravel()[samples[rules.can_flip(planes, samples)]]
    if error <= 0 or trellis.largest_modulus(rules.limits) < 2:
        raise NoRoom("the cover is too small for its floor, or has too few levels")
    # Whole groups of digits fall a little short of the largest modulus's rate.
    most = math.log2(trellis.largest_modulus(rules.limits)) * 0.85
    rate = min(_rescaled(1, error / ERROR_AT_ONE_BIT), most)
    for _ in range(3 * (len(values) > 256)):
        written = trellis.write(values, bits.noise(b"probe", int(rate * len(values))), rules.limits)
        factor = error * len(values) / max(quality.squared_error(values, written), 1)
        rate = min(_rescaled(rate, factor), most)
    return rate
