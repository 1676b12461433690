"""Measure `stamp` through its API: what it survives, what it refuses, and what defeats it.

    python experiments/stamp_study.py DATA [kodak] [clic] [everyday] [unstamped] [attacks] [figure]

DATA has the folders kodak, clic, voc and cameras. `unstamped` reads every image under it.
A picture that is refused counts as a failure in every channel.
"""

import io
import sys
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.ndimage import gaussian_filter
from skimage import data
from skimage.restoration import denoise_tv_chambolle

import steglight
from steglight import quality, stamp_files
from steglight.errors import BadImage, NoRoom, SteglightError
from steglight.evaluation.channels import Channel, channels_named
from steglight.imagefiles import survey
from steglight.methods.stamp import Stamp, luma, mark_of, reader

STUDIES = {}
STANDARD = channels_named(["none", "standard"])
LARGE = [channel for channel in STANDARD if channel.name != "crop25"] + channels_named(
    ["webp75", "grey", "stretch110", "stretch90", "caption20", "posted+posted"]
)


def study(function):
    STUDIES[function.__name__] = function
    return function


def pictures(folder):
    return [
        np.asarray(PIL.Image.open(path).convert("RGB")) for path in sorted(folder.glob("*.png"))
    ]


def reads(image, message, passphrase=None):
    try:
        found = steglight.read_stamp(image, passphrase=passphrase)
    except SteglightError:
        return False
    assert found == message, "a false message"
    return True


def sent(covers, size, **options):
    """Each cover that takes a stamp, its stego and message, and a seeded generator."""
    for index, cover in enumerate(covers):
        random = np.random.default_rng(1 + index)
        message = random.bytes(size)
        with suppress(NoRoom):
            yield (
                cover,
                steglight.stamp(cover, message, **{"passphrase": None} | options),
                message,
                random,
            )


def show_quality(pairs):
    psnr = [quality.psnr(cover, stego, 255) for cover, stego in pairs]
    print(f"  PSNR: least {min(psnr):.2f}, mean {np.mean(psnr):.2f}, most {max(psnr):.2f}")


def table(covers, size, channels, **options):
    trips = list(sent(covers, size, **options))
    exact = {
        channel.name: sum(reads(channel(stego, random), text) for _, stego, text, random in trips)
        for channel in channels
    }
    share = sum(exact.values()) / len(exact) / len(covers)
    print(f"{size} bytes, {options}: {share:.1%} exact. Of {len(covers)}: {exact}", flush=True)
    show_quality(trip[:2] for trip in trips)


@study
def kodak(root):
    covers = pictures(root / "kodak")
    table(covers, 16, STANDARD, psnr=45)
    harder = "jpeg10 resize25+jpeg75 crop10 rotate45 stretch133 rotate7+stretch110"
    table(covers[::2], 16, channels_named(harder.split()))


@study
def clic(root):
    covers = pictures(root / "clic")
    table(covers, 32, [*LARGE, Channel("crop25")], psnr=47.5)
    for size, start in ((32, 53), (64, 50)):
        for floor in np.arange(start, 42, -0.5):
            passed = []
            for cover, stego, message, random in sent(covers, size, psnr=float(floor)):
                if not all(reads(channel(stego, random), message) for channel in LARGE):
                    break
                passed.append((cover, stego))
            if len(passed) == len(covers):
                print(f"{size} bytes: the highest floor, in half dB, that holds is {floor}")
                show_quality(passed)
                break


@study
def everyday(root):
    """File to file, with the defaults. The crop is not the one that the sender checks."""
    outcomes, psnr = Counter(), []
    for index, path in enumerate(sorted([*root.glob("voc/*"), *root.glob("cameras/*")])):
        random = np.random.default_rng(1 + index)
        cover, message = stamp_files.read_cover(path, path, 43), random.bytes(16)
        if min(PIL.Image.open(path).size) < 300:
            continue
        try:
            stamped = Stamp().put(cover, message)
        except NoRoom:
            outcomes["refused"] += 1
            continue
        saved = np.asarray(PIL.Image.open(io.BytesIO(cover.encode(stamped.stego))).convert("RGB"))
        outcomes["survived" if reads(Channel("posted")(saved, random), message) else "lost"] += 1
        psnr.append(stamped.psnr)
    print(f"{dict(outcomes)}: {outcomes['survived'] / outcomes.total():.1%} survived posted")
    print(f"  PSNR: least {min(psnr):.2f}, mean {np.mean(psnr):.2f}, most {max(psnr):.2f}")


@study
def unstamped(root):
    scores, messages = [], 0
    for entry in survey(root, lossy=True):
        with suppress(BadImage):
            if entry.role == "image":
                shown = stamp_files.shown(entry.path)
                found = [sighting.score for sighting in reader.sightings(luma.of(shown))]
                scores.append(max(found, default=0))
                # The reader decodes nothing else, so without a sighting it has no message.
                with suppress(SteglightError):
                    messages += bool(found and Stamp().read(shown))
    print(f"{messages} messages from {len(scores)} unstamped images.", end=" ")
    print(f"{np.count_nonzero(scores)} were decoded, and the highest score was {max(scores):.2f}")
    right, wrong = steglight.Keyring("right"), steglight.Keyring("wrong")
    outcomes = Counter()
    for _, stego, message, _ in sent(pictures(root / "kodak"), 16, passphrase=right):
        for name, keyring in (("right", right), ("wrong", wrong), ("none", None)):
            outcomes[name] += reads(stego, message, keyring)
    print(f"Messages from Kodak's sealed stamps, by passphrase: {dict(outcomes)}")


def estimated_stamp(stego):
    """What anyone can work out from a stamped picture: the mean of its tiles' fine detail."""
    plane = luma.of(stego).astype(np.float32)
    side = round(luma.span(plane.shape) / reader.tiles_in(plane.shape))
    detail = plane - gaussian_filter(plane, 3)
    weights = 1 / (gaussian_filter(detail**2, 3) + 2)
    rows, columns = np.indices(plane.shape) % side
    places = (rows * side + columns).ravel()
    sums = (np.bincount(places, each.ravel()) for each in (detail * weights, weights))
    return np.divide(*sums).reshape(side, side)


def added(image, tile, gain):
    rows, columns = np.indices(image.shape[:2]) % len(tile)
    mask = luma.mask(luma.of(image))
    change = gain * tile[rows, columns] * np.sqrt(mask)
    return (image + change[..., None]).round().clip(0, 255).astype(np.uint8)


@study
def attacks(root):
    """On sealed stamps, by someone who has this code and not the passphrase."""
    key, covers = steglight.Keyring("secret"), pictures(root / "kodak")
    results = {}
    for index, (_, stego, message, _) in enumerate(sent(covers[::2], 16, passphrase=key)):
        tile, other = estimated_stamp(stego), covers[2 * index + 1]
        smooth = denoise_tv_chambolle(stego, 0.05, channel_axis=2)
        attempts = {
            "denoised": (stego, (255 * smooth).round().clip(0, 255).astype(np.uint8)),
            "its estimate taken away": (stego, added(stego, tile, -1)),
            "its estimate added to another picture": (other, added(other, tile, 1)),
        }
        for name, (before, after) in attempts.items():
            outcome = reads(after, message, key), quality.psnr(before, after, 255)
            results.setdefault(name, []).append(outcome)
    for name, outcomes in results.items():
        read, psnr = np.transpose(outcomes)
        print(f"{name}: {read.sum():.0f} of {len(read)} are read, at {psnr.mean():.1f} dB")


@study
def figure(root):
    """Skin and sky at full size: the cover, the stego, and their difference times 20."""
    rows, message = [], str(uuid.UUID(int=2**127 // 3)).encode()
    for cover, top, left in ((data.astronaut(), 40, 90), (data.rocket(), 0, 190)):
        stego = steglight.stamp(cover, message, passphrase=None)
        assert mark_of(stego)
        print(f"{quality.psnr(cover, stego, 255):.1f} dB")
        difference = (128 + 20 * (stego.astype(int) - cover)).clip(0, 255).astype(np.uint8)
        parts = (each[top : top + 190, left : left + 270] for each in (cover, stego, difference))
        rows.append(np.hstack(list(parts)))
    target = Path(__file__).parents[1] / "docs" / "stamp.png"
    PIL.Image.fromarray(np.vstack(rows)).save(target, optimize=True)


if __name__ == "__main__":
    for name in sys.argv[2:] or STUDIES:
        print(f"== {name}", flush=True)
        STUDIES[name](Path(sys.argv[1]))
