"""The Python API.

An image is an array of 8- or 16-bit integers, signed or not: `(height, width)`,
`(height, width, bands)` or `(frames, height, width, bands)`. No input is modified.
All but `hide` and `reveal` also take a JPEG file's bytes, and then give such bytes.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from steglight import carriers, documents, models
from steglight.arrays import Image
from steglight.carriers import Pixels
from steglight.coding.envelope import Contents, Keyring
from steglight.errors import BadImage, BadSetting, NoPayload, NotSealed, WrongModel
from steglight.imagefiles.reading import reading
from steglight.jpeg_documents import JpegDocument
from steglight.limits import COVER_PSNR, SECRET_PSNR, STAMP_PSNR
from steglight.methods.codec import Codec
from steglight.methods.mark import Mark
from steglight.methods.peaks import Secret
from steglight.methods.samples import without_opaque_alpha
from steglight.methods.stamp import Stamp
from steglight.methods.stamp import mark_of as stamp_of
from steglight.methods.stamp.surface import Samples

__all__ = [
    "Keyring",
    "capacity",
    "embed",
    "extract",
    "hide",
    "info",
    "read_stamp",
    "reveal",
    "stamp",
]

Passphrase = str | Keyring | None
BYTES = bytes, bytearray, memoryview
JPEG = Path("image.jpg")  # It names the format, and stands for the bytes in a message.


def embed[Cover: (Image, bytes)](
    cover: Cover,
    payload: bytes,
    *,
    passphrase: Passphrase,
    value_range: tuple[int, int] | None = None,
    nodata: int | None = None,
    keep: Sequence[int] | None = None,
    model: models.Source = None,
    allow_loss: bool = False,
) -> Cover:
    """Return a stego from which `extract` gets both the payload and the exact cover.

    With `passphrase=None`, anyone may read the payload. Samples outside `value_range`, equal to
    `nodata` or in the bands `keep` stay as they are, and no other sample becomes one of them. By
    default, `keep` is the last of two or four bands: alpha. `model` is a run's folder.
    A JPEG with Content Credentials, which marking breaks, needs `allow_loss`.
    """
    payload = _bytes(payload)
    if isinstance(cover, BYTES):
        file = _jpeg(cover, model, value_range, nodata, keep)
        _check_hazards(file.hazards, allow_loss)
        plan = file.plan(JPEG)
        if plan.restores != "bytes":
            warnings.warn(
                "this JPEG is coded unusually: extract will give back its exact coefficients and "
                "metadata, but not the same bytes",
                stacklevel=2,
            )
        stego = documents.marked(file, plan, payload, Keyring.of(passphrase))
        return file.encode(JPEG, stego)
    pixels = Pixels(cover, value_range, nodata, keep, model)
    return carriers.put(pixels, Contents(payload), Keyring.of(passphrase)).image


def extract[Cover: (Image, bytes)](
    stego: Cover, *, passphrase: Passphrase, model: models.Source = None
) -> tuple[bytes, Cover]:
    """Return the exact payload and cover, or raise.

    A JPEG comes back byte for byte. If its stego was coded again or lost metadata since, it comes
    back with its exact coefficients, and a warning names any other change.
    """
    if isinstance(stego, BYTES):
        found = documents.Unmarked.of(_jpeg(stego, model).views(), Keyring.of(passphrase))
        if found.changes:
            changes = " and ".join(found.changes)
            warnings.warn(f"the JPEG's {changes} were changed after it was marked", stacklevel=2)
        return found.payload, found.restored(JPEG)[0]
    opened = carriers.take(Pixels(stego, model=model), Keyring.of(passphrase))
    return opened.payload, opened.cover.image


def capacity(
    cover: Image | bytes,
    *,
    value_range: tuple[int, int] | None = None,
    nodata: int | None = None,
    keep: Sequence[int] | None = None,
    model: models.Source = None,
) -> int:
    """Bytes that fit whatever they are, with or without a passphrase. 0 means no room."""
    if isinstance(cover, BYTES):
        file = _jpeg(cover, model, value_range, nodata, keep)
        return documents.room(file, file.plan(JPEG))
    return carriers.room(Pixels(cover, value_range, nodata, keep, model))


def hide(
    cover: Image,
    secret: Image,
    *,
    passphrase: Passphrase,
    psnr: float | None = None,
    secret_psnr: float = SECRET_PSNR,
    secret_nodata: int | None = None,
    value_range: tuple[int, int] | None = None,
    nodata: int | None = None,
    keep: Sequence[int] | None = None,
    model: models.Source = None,
) -> Image:
    """Return a stego that holds `secret`. The cover cannot be restored from it.

    The stego keeps at least `psnr` dB (by default, 45), and within that the secret gets the best
    quality that fits. One that would come back under `secret_psnr` is refused. A trained `model`
    has no key and gives the quality that it learnt, so it has no floor for the stego by default.
    The secret's samples that equal `secret_nodata` do not count towards its quality.
    """
    pixels, hidden = Pixels(cover, value_range, nodata, keep, model), Secret(secret, secret_nodata)
    return hide_in(pixels, hidden, Keyring.of(passphrase), psnr, secret_psnr).image


def hide_in(
    cover: Pixels,
    secret: Secret,
    keyring: Keyring,
    psnr: float | None,
    secret_psnr: float,
    declared_peak: int | None = None,
) -> Pixels:
    """`hide`, with all that files say of cover and secret."""
    bands, rules = cover.bands_and_rules()
    if cover.model is None:
        codec = Codec(COVER_PSNR if psnr is None else psnr, secret_psnr, keyring)
        return cover.with_bands(codec.hide(bands, secret, rules, declared_peak))
    pair = models.hiding(cover.model, keyring)
    return cover.with_bands(pair.hide(bands, secret.image, rules, psnr or 0, secret_psnr))


def reveal(stego: Image, *, passphrase: Passphrase, model: models.Source = None) -> Image:
    """Return the hidden image, in its own size, bands and depth, or raise."""
    keyring = Keyring.of(passphrase)
    method = Codec(passphrase=keyring) if model is None else models.hiding(model, keyring)
    try:
        return method.reveal(without_opaque_alpha(stego))
    except NoPayload:
        if (mark := Pixels(stego).mark()) is None:
            raise
        if mark.holds == "payload":
            raise NoPayload("the image holds a payload from embed: open it with extract") from None
        if model is None and mark.model:
            raise WrongModel("the image was made with a trained model: give that one") from None
        if not keyring.public:
            raise NotSealed("the hidden image is public: open it without a passphrase") from None
        raise


def stamp[Cover: (Image, bytes)](
    cover: Cover,
    payload: bytes,
    *,
    passphrase: Passphrase,
    psnr: float = STAMP_PSNR,
    allow_loss: bool = False,
) -> Cover:
    """Return the picture with a message of up to 64 bytes, which survives being posted.

    The cover is grey or RGB, with or without alpha, and cannot be restored. The result keeps at
    least `psnr` dB, and its stamp has been read back through the channel `posted`; a picture on
    which that fails raises `NoRoom`. `allow_loss` is as for `embed`.
    """
    payload, method = _bytes(payload), Stamp(psnr, passphrase)
    if isinstance(cover, BYTES):
        from steglight.stamp_files import JpegCover  # It lifts Pillow's limit on an image's size.

        file = JpegCover(_jpeg(cover, None), JPEG, JPEG)
        _check_hazards(file.hazards, allow_loss)
        check_unmarked("the JPEG", file.mark(method.keyring), file.shown)
        return method.put(file, payload).stego
    samples = Samples(cover)
    check_unmarked("the image", Pixels(cover).mark_under(method.keyring), samples.shown)
    return method.put(samples, payload).stego


def check_unmarked(name: str, header: Mark | None, shown: Image) -> None:
    """Before an image is stamped."""
    if mark := header or stamp_of(shown, whole=True):
        reason = {
            "payload": "carries a payload, which a stamp would destroy: stamp first, then embed",
            "image": "hides an image, which a stamp would destroy",
            "stamp": "has a stamp already: stamp its original",
        }
        raise BadImage(f"{name} {reason[mark.holds]}")


def read_stamp(image: Image | bytes, *, passphrase: Passphrase) -> bytes:
    """Return the stamp's exact message, or raise: `NoPayload` if no stamp shows."""
    return Stamp(passphrase=passphrase).read(_shown(image))


def info(image: Image | bytes) -> Mark | None:
    """What kind of mark the image shows, if any. Nothing is decoded or checked.

    A stamp is named only if there is no payload or hidden image over it.
    """
    mark = (_jpeg(image, None).carrier if isinstance(image, BYTES) else Pixels(image)).mark()
    with suppress(BadImage):  # Not every kind of image can have a stamp.
        return mark or stamp_of(_shown(image))
    return None


def _shown(image: Image | bytes) -> Image:
    if isinstance(image, BYTES):
        from steglight.stamp_files import shown_in_jpeg

        if bytes(image[:3]) != b"\xff\xd8\xff":
            raise BadImage("the bytes are not a JPEG: give any other picture as an array")
        with reading(JPEG):
            return shown_in_jpeg(bytes(image))
    return Samples(image).shown


def _bytes(payload: bytes) -> bytes:
    if not isinstance(payload, BYTES):
        raise BadSetting(f"the payload must be bytes, not {type(payload).__name__}")
    return bytes(payload)


def _check_hazards(hazards: Sequence[str], allow_loss: bool) -> None:
    if hazards and not allow_loss:
        raise BadImage(f"the JPEG is refused: {hazards[0]}. allow_loss=True goes on")


def _jpeg(data: bytes, model: models.Source, *rules: object) -> JpegDocument:
    if any(rule is not None for rule in rules):
        raise BadSetting("value_range, nodata and keep are for arrays: a JPEG has no exact samples")
    return JpegDocument(bytes(data), model)
