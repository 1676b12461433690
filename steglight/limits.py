"""The largest image that steglight takes, and the least quality that it gives by default."""

from steglight.errors import BadImage

MAX_PIXELS = 400_000_000
MAX_SAMPLES = 4 * MAX_PIXELS
# Floors for `hide`, in dB.
COVER_PSNR = 45.0
SECRET_PSNR = 30.0
# The floor for `stamp`.
STAMP_PSNR = 43.0


def check_size(pixels: int, bands: int) -> None:
    """`pixels` counts all frames. Call this before decoding or allocating."""
    if pixels > MAX_PIXELS or pixels * bands > MAX_SAMPLES:
        raise BadImage(
            f"the image has {pixels:,} pixels in {bands} bands, past the limit of "
            f"{MAX_PIXELS:,} pixels or {MAX_SAMPLES:,} samples"
        )
