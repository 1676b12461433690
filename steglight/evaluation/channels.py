"""What may happen to a stego on its way: real operations from 8-bit pixels to 8-bit pixels.

A channel's name is a kind and its strength (`jpeg80`), or several of those in turn
(`crop70+jpeg75`).
"""

import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import PIL.Image
from numpy.random import Generator
from PIL import ImageDraw, ImageEnhance, ImageFont

from steglight.arrays import Array, Image
from steglight.errors import BadSetting
from steglight.settings import signature

CHAINS = {"posted": "crop70+resize70+jpeg75"}
# With the stego as it was sent, which every run scores, `standard` makes twelve.
SUITES = {
    "standard": (
        "jpeg50", "jpeg20", "resize50+jpeg75", "crop50", "crop25", "posted", "rotate7", "mirror",
        "blur1.5", "brightness140", "noise10",
    )
}  # fmt: skip


def compress(codec: str, image: Image, strength: float) -> Image:
    """Through a file of Pillow's, which halves the chroma's resolution in JPEG and in WebP."""
    picture, file = PIL.Image.fromarray(image), io.BytesIO()
    picture.save(file, codec, quality=round(strength))
    return np.array(PIL.Image.open(file).convert(picture.mode))


def resized(image: Image, height: float, width: float) -> Image:
    size = max(1, round(width)), max(1, round(height))
    return np.array(PIL.Image.fromarray(image).resize(size, PIL.Image.Resampling.BICUBIC))


def resize(image: Image, strength: float) -> Image:
    return resized(image, image.shape[0] * strength / 100, image.shape[1] * strength / 100)


def stretch(image: Image, strength: float) -> Image:
    return resized(image, image.shape[0], image.shape[1] * strength / 100)


def crop(image: Image, strength: float, random: Generator) -> Image:
    """A window of the picture's own shape, at a random place."""
    height, width = (max(1, round(side * math.sqrt(strength / 100))) for side in image.shape[:2])
    top, left = random.integers([image.shape[0] - height + 1, image.shape[1] - width + 1])
    return image[top : top + height, left : left + width]


def rotate(image: Image, strength: float) -> Image:
    """Anticlockwise in the same frame, so the corners are lost and black comes in."""
    return np.array(PIL.Image.fromarray(image).rotate(strength, PIL.Image.Resampling.BICUBIC))


def blur(image: Image, strength: float) -> Image:
    from scipy.ndimage import gaussian_filter  # Slow to load, and `stamp` uses the other kinds.

    return _rounded(gaussian_filter(image.astype(np.float64), strength, axes=(0, 1)))


def noise(image: Image, strength: float, random: Generator) -> Image:
    return _rounded(image + random.normal(0, strength, image.shape))


def caption(image: Image, strength: float) -> Image:
    """White words on a black bar, over that share of the picture's foot."""
    picture = PIL.Image.fromarray(image)
    width, height = picture.size
    bar, drawing = height * strength / 100, ImageDraw.Draw(picture)
    drawing.rectangle((0, height - bar, width, height), "black")
    font = ImageFont.load_default(max(min(bar / 2, width / 12), 1))
    drawing.text((width / 2, height - bar / 2), "A caption, added later", "white", font, "mm")
    return np.array(picture)


def enhance(enhancer: Any, image: Image, strength: float) -> Image:
    return np.array(enhancer(PIL.Image.fromarray(image)).enhance(strength / 100))


def _rounded(levels: Array) -> Image:
    return levels.round().clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class Kind:
    """`function` takes the image, and `strength` and `random` if it has those parameters."""

    function: Callable[..., Image]
    axis: str = "Strength"
    limits: tuple[float, float] = (-math.inf, math.inf)

    def takes(self, parameter: str) -> bool:
        return parameter in signature(self.function).parameters


KINDS = {
    "none": Kind(lambda image: image),
    "jpeg": Kind(partial(compress, "JPEG"), "JPEG quality", (1, 100)),
    "webp": Kind(partial(compress, "WEBP"), "WebP quality", (0, 100)),
    "resize": Kind(resize, "Sides (%)", (1, 400)),
    "stretch": Kind(stretch, "Width (%)", (1, 400)),
    "crop": Kind(crop, "Area kept (%)", (1, 100)),
    "rotate": Kind(rotate, "Rotation (°)", (-360, 360)),
    "mirror": Kind(lambda image: image[:, ::-1]),
    "caption": Kind(caption, "Area covered (%)", (0, 100)),
    "blur": Kind(blur, "Blur σ (pixels)", (0, 100)),
    "noise": Kind(noise, "Noise σ (levels)", (0, 255)),
    "brightness": Kind(partial(enhance, ImageEnhance.Brightness), "Brightness (%)", (0, 1000)),
    "contrast": Kind(partial(enhance, ImageEnhance.Contrast), "Contrast (%)", (0, 1000)),
    "grey": Kind(lambda image: enhance(ImageEnhance.Color, image, 0)),
}


def split(step: str) -> tuple[str, float | None]:
    """`blur1.5` is the kind `blur` at the strength 1.5. A chain has no one strength."""
    found = re.fullmatch(r"([^\W\d]+)(-?\d+(?:\.\d+)?)", step)
    return (found[1], float(found[2])) if found else (step, None)


class Channel:
    """Takes uint8 pixels, (height, width) or (height, width, 3), and may change their size.

    `own` has further kinds, as functions. `steps` are the kinds' names with their strengths.

    >>> received = Channel("crop70+jpeg75")(stego, np.random.default_rng(0))
    """

    def __init__(self, name: str, own: Mapping[str, Callable[..., Image]] | None = None) -> None:
        self.name = name
        self.kinds = KINDS | {kind: Kind(function) for kind, function in (own or {}).items()}
        steps = "+".join(CHAINS.get(step, step) for step in name.split("+")).split("+")
        self.steps = [self._checked(step) for step in steps]

    def __call__(self, image: Image, random: Generator) -> Image:
        for name, strength in self.steps:
            image = self.step(name, strength, image, random)
        return image

    def step(self, name: str, strength: float | None, image: Image, random: Generator) -> Image:
        kind = self.kinds[name]
        options: dict[str, Any] = {} if strength is None else {"strength": strength}
        if kind.takes("random"):
            options["random"] = random
        like, image = (image.dtype, image.shape[2:]), kind.function(image.copy(), **options)
        if not isinstance(image, np.ndarray) or (image.dtype, image.shape[2:]) != like:
            raise TypeError(f"the channel {name} must return uint8 pixels with the same bands")
        return np.ascontiguousarray(image)

    def _checked(self, step: str) -> tuple[str, float | None]:
        name, strength = (step, None) if step in self.kinds else split(step)
        if name not in self.kinds:
            known = ", ".join([*self.kinds, *CHAINS, *SUITES])
            raise BadSetting(f"there is no channel {step!r}; choose from {known}")
        kind = self.kinds[name]
        if (strength is not None) != kind.takes("strength"):
            advice = f"needs a strength, as in {name}50" if strength is None else "has no strength"
            raise BadSetting(f"the channel {name} {advice}")
        low, high = kind.limits
        if strength is not None and not low <= strength <= high:
            raise BadSetting(f"the strength of {name} is from {low} to {high}, not {strength:g}")
        return name, strength


def channels_named(
    names: str | Sequence[str] | None, own: Mapping[str, Callable[..., Image]] | None = None
) -> list[Channel]:
    """From one name or several, any of which may be a suite's."""
    listed = names if isinstance(names, Sequence) and not isinstance(names, str) else [names]
    every = [
        str(each) for name in listed if name is not None for each in SUITES.get(str(name), [name])
    ]
    return [Channel(name, own) for name in dict.fromkeys(every)]
