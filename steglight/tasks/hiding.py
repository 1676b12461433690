"""Hiding one image in another. The contract is `steglight.methods.Hiding`."""

from collections.abc import Iterable

import numpy as np

from steglight.arrays import Image
from steglight.evaluation import metrics as measures
from steglight.evaluation.channels import resized
from steglight.evaluation.metrics import STEGO_METRICS, Metric, distortions
from steglight.methods import Hiding
from steglight.tasks.base import Case, Task, TradeOff, Values, check_like

STEGO, SECRET = ("cover", "stego"), ("secret", "extracted")
SECRET_METRICS = distortions(*SECRET, "secret_", "Secret")
GAINS = (1, 5, 20)

# Chen, Xing and Liu (2020), Table 3: three single test pairs for each method.
TABLE_3_COLUMNS = ("changing_rate", "extracting_rate", "ssim", "psnr", "secret_ssim", "secret_psnr")
TABLE_3 = {
    "LSB": [
        (7.58, 94.95, 0.89, 32.80, 0.90, 29.28),
        (7.01, 94.58, 0.92, 34.19, 0.87, 29.26),
        (11.14, 92.31, 0.93, 32.45, 0.90, 28.99),
    ],
    "Baluja": [
        (4.06, 95.68, 0.96, 35.47, 0.94, 30.60),
        (2.27, 97.49, 0.98, 39.60, 0.91, 32.05),
        (5.15, 96.85, 0.98, 38.83, 0.97, 34.82),
    ],
    "TDHN": [
        (2.36, 98.04, 0.98, 40.30, 0.98, 37.81),
        (1.37, 98.47, 0.99, 43.18, 0.99, 37.93),
        (2.70, 98.05, 0.99, 42.87, 0.99, 39.74),
    ],
}


def relative_capacity(cover: Image, secret: Image) -> float:
    return secret.size / cover.size


class HidingTask(Task):
    """Cover and secret are uint8, (height, width, 3). Neither need come back exactly."""

    name = "hiding"
    title = "Image hiding"
    contract = Hiding
    metrics = (
        *STEGO_METRICS[:2],
        *SECRET_METRICS[:2],
        Metric("changing_rate", "Changing rate (%)", 2, "min", measures.changing_rate),
        Metric("extracting_rate", "Extracting rate (%)", 2, "max", measures.extracting_rate),
        Metric("secret_exact", "Secrets exact", 3, "max", np.array_equal, SECRET),
        Metric("leakage", "Leakage", 3, "min", measures.leakage),
        Metric("luma_psnr", "Stego PSNR, luma only (dB)", 2, "max", measures.luma_psnr, STEGO),
        Metric(
            "secret_luma_psnr", "Secret PSNR, luma only (dB)", 2, "max", measures.luma_psnr, SECRET
        ),
        *STEGO_METRICS[2:],
        *SECRET_METRICS[2:],
        Metric("relative_capacity", "Relative capacity", 2, "max", relative_capacity),
    )
    headline = ("psnr", "secret_psnr")
    curves = ("psnr", "secret_psnr", "ssim", "secret_ssim", "leakage")
    robustness = ("secret_psnr", "secret_ssim")
    trade_offs = (TradeOff("cover_secret", "Cover against secret", "psnr", "secret_psnr"),)
    along = ("method.psnr",)
    picture_titles = {
        "cover": "Cover",
        "secret": "Secret",
        "stego": "Stego",
        "extracted": "Extracted",
    } | {f"residual_x{gain}": f"Residual ×{gain}" for gain in GAINS}
    published = {
        method: {
            f"single pair {number}": dict(zip(TABLE_3_COLUMNS, pair, strict=True))
            for number, pair in enumerate(pairs, 1)
        }
        for method, pairs in TABLE_3.items()
    }
    published_note = (
        "Published figures are single pairs from Table 3 of the TDHN paper, on its own data."
    )
    zero_if_refused = ("secret_exact",)

    def send(self, sender: Hiding, case: Case) -> Values:
        assert case.secret is not None
        return {"stego": sender.hide(case.cover, case.secret)}

    def receive(self, receiver: Hiding, stego: Image) -> Values:
        return {"extracted": receiver.reveal(stego)}

    def score(self, values: Values, metrics: Iterable[Metric]) -> dict[str, float]:
        if "extracted" in values:
            secret, extracted = values["secret"], values["extracted"]
            # From a stego that a channel has resized or cropped comes a secret of another size.
            if "stego" not in values:
                extracted = resized(extracted, *secret.shape[:2])
            check_like(extracted, secret)
            values = values | {"extracted": extracted}
        return super().score(values, metrics)

    def pictures(self, values: Values) -> dict[str, Image]:
        pictures = super().pictures(values)
        if "stego" in values:
            residual = abs(values["stego"].astype(np.int16) - values["cover"])
            for gain in GAINS:
                pictures[f"residual_x{gain}"] = (residual * gain).clip(max=255).astype(np.uint8)
        return pictures
