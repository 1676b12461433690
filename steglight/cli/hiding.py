"""`hide` and `reveal` on files."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from steglight import api, documents, imagefiles
from steglight.cli.files import Files, Row
from steglight.cli.passphrase import Passphrase
from steglight.coding.envelope import Keyring
from steglight.documents import PictureDocument
from steglight.errors import BadImage, NoPayload, PassphraseRequired
from steglight.imagefiles import Picture
from steglight.methods.peaks import Secret


def hide(
    files: Files,
    source: Path,
    secret_file: Path,
    target: Path,
    keyring: Keyring,
    floors: tuple[float | None, float],
) -> Row:
    """`floors` are the least PSNR of the stego and of the secret."""
    cover = PictureDocument.of(imagefiles.read(source), files.model)
    plan, hazards = files.plan(cover, source, target)
    mark = documents.mark_under(keyring, cover.views())
    if mark and mark.holds == "payload":
        raise BadImage(f"{source} already carries a payload: extract it first")
    if mark:
        raise BadImage(f"{source} already hides an image, which another would destroy")
    secret = _bare(imagefiles.read(secret_file), rgb=files.model is not None)
    stego = api.hide_in(cover.carrier, secret, keyring, *floors, cover.declared_peak)
    with ThreadPoolExecutor(1) as beside:
        encoding = beside.submit(cover.encode, target, stego)
        revealed = api.reveal(stego.image, passphrase=keyring, model=files.model)
    data = encoding.result()
    files.outputs.copy_sidecars(source, target)
    files.outputs.write(target, data, [source, secret_file])
    return {
        "output": str(target),
        "psnr": cover.psnr(stego),
        "secret_psnr": secret.psnr(revealed),
        "sealed": not keyring.public,
        "lost": list(plan.lost),
        "hazards": hazards,
    }


def reveal(files: Files, source: Path, target: Path, passphrase: Passphrase) -> Row:
    imagefiles.output_format(target)
    views = list(PictureDocument.of(imagefiles.read(source), files.model).views())
    # A sealed stego shows nothing, so a passphrase can only help where no mark is seen.
    blind = passphrase.missing and not (files.model or documents.mark_of(views))
    sign = NoPayload if blind else PassphraseRequired
    secret = passphrase.reading(
        lambda keyring: documents.first_that_opens(
            views,
            lambda view: api.reveal(view.carrier.image, passphrase=keyring, model=files.model),
        ),
        sign,
    )
    picture, sealed = imagefiles.plain(secret), not passphrase.keyring.public
    files.outputs.write(target, imagefiles.encode(target, picture), [source], private=sealed)
    size = dict(zip(("height", "width", "bands"), picture.samples.shape[1:], strict=True))
    return {"output": str(target), "sealed": sealed} | size


def _bare(secret: Picture, rgb: bool) -> Secret:
    """Upright samples, which mean the same without the file's tags."""
    if len(secret.samples) > 1:
        raise BadImage(f"a secret is one picture, and this file has {len(secret.samples)} frames")
    if rgb and (secret.alpha or secret.value_range != (0, 255)):
        raise BadImage("a trained model hides 8-bit secrets without alpha; go without --model")
    if rgb or secret.colour in ("CMYK", "YCbCr"):
        return Secret(np.asarray(secret.to_pillow().convert("RGB")))
    samples, nodata, mask = secret.upright().copy(), secret.nodata, None
    if secret.colour == "inverted grey":
        samples[..., 0] = sum(secret.value_range) - samples[..., 0]
        nodata = None if nodata is None else sum(secret.value_range) - nodata
    if secret.mask is not None:
        mask = replace(secret, samples=secret.mask[..., None]).upright()[..., 0]
    return Secret(samples, nodata, mask, secret.peak)
