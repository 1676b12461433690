"""Training examples for the JPEG predictor: crops, quantised in many ways and half marked."""

import numpy as np
from numpy.random import Generator

from steglight.arrays import Array, Image
from steglight.jit import compiled
from steglight.methods.dct import ZIGZAG
from steglight.methods.transport.context import ACTIVITY_SCALE
from steglight.methods.transport.jpeg import context
from steglight.methods.transport.spreading import disturbance_of, lambda_of
from steglight.training.transport.alterations import altered, grain

# The example tables of T.81, annex K, which libjpeg and most cameras scale.
LUMINANCE = np.array([
    16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55,
    14, 13, 16, 24, 40, 57, 69, 56, 14, 17, 22, 29, 51, 87, 80, 62,
    18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81, 104, 113, 92,
    49, 64, 78, 87, 103, 121, 120, 101, 72, 92, 95, 98, 112, 100, 103, 99,
])[ZIGZAG]  # fmt: skip
CHROMINANCE = np.array([17, 18, 18, 24, 21, 24, 47, 26, 26, 47, 99, 66, 56, 66] + [99] * 50)
RADII = np.hypot(*divmod(ZIGZAG, 8))
_COSINES = np.cos(np.outer(np.arange(8), np.arange(1, 16, 2)) * np.pi / 16) / 2
_COSINES[0] /= np.sqrt(2)
DCT = np.kron(_COSINES, _COSINES)[ZIGZAG].T.astype(np.float32)
# Frequencies whose λ is past this hardly move, so they are not worth learning.
DEAREST = 5


def write_examples(rows: Array, image: Image, size: int, random: Generator) -> None:
    """Fill `rows` from one crop, as `JpegPredictor` takes them."""
    chroma = random.random() < 0.06
    steps = _steps(CHROMINANCE if chroma else LUMINANCE, random)
    levels = _levels(image, size, chroma, random)
    blocks = levels.reshape(len(levels) // 8, 8, -1, 8).swapaxes(1, 2)
    exact = blocks.reshape(*blocks.shape[:2], 64) @ DCT / steps.astype(np.float32)
    # Some encoders round small coefficients towards zero, to save bits.
    dead_zone = random.uniform(0, 0.2) * (RADII > 0) if random.random() < 0.1 else 0
    coefficients = np.trunc(exact + np.sign(exact) * (0.5 - dead_zone)).astype(np.int16)

    price = int(random.integers(30, 58) if random.random() < 0.8 else random.integers(10, 40))
    price -= 10 * (steps.min() == 1)
    weights = lambda_of(price) * (steps / steps.min()) ** 2
    colours = np.indices(exact.shape[:2]).sum(axis=0).ravel() % 2
    used = weights < DEAREST
    candidates = np.empty((len(colours) * used.sum(), rows.shape[1]), np.float32)
    worth, done = np.empty(len(candidates)), 0
    for phase in range(context.PHASES):
        colour, group = divmod(phase, context.GROUP_COUNT)
        frequencies = np.flatnonzero(used & (group == context.GROUPS))
        samples = (64 * np.flatnonzero(colours == colour)[:, None] + frequencies).ravel()
        disturbance = disturbance_of(price) if phase else 0
        contexts, signs = context.describe(coefficients, steps, samples, phase, disturbance)
        outputs = candidates[done:], worth[done:]
        _take_phase(
            coefficients.ravel(), exact.ravel(), weights, samples, signs, *contexts, *outputs
        )
        done += len(samples)
    order = np.argsort(random.exponential(size=len(worth)) / worth)
    candidates.take(np.resize(order, len(rows)), axis=0, out=rows, mode="clip")


def _levels(image: Image, size: int, chroma: bool, random: Generator) -> Array:
    """A `(size, size)` plane of whole levels round 0."""
    bands, gain = altered(image, size, chroma, random)
    levels = (bands[0] - bands[-1]) / gain / 2 + 128 if chroma else bands[0] / gain
    if not chroma and random.random() < 0.45:
        levels = levels + grain((1, size, size), random)[0] * 2 ** random.uniform(-0.5, 2.5)
    centred: Array = np.rint(levels.clip(0, 255)).astype(np.float32) - 128
    return centred


def _steps(standard: Array, random: Generator) -> Array:
    """Mostly libjpeg's qualities from 30 to 98, and some tables of other slopes."""
    shape = standard
    if random.random() < 0.2:
        shape = 13 + 90 * random.random() ** 2 * (RADII / RADII.max()) ** random.uniform(1, 2.5)
    return context.usable_steps(np.rint(shape * 2 ** random.triangular(-4.7, -1, 0.9)))


@compiled
def _take_phase(
    coefficients: Array,
    exact: Array,
    weights: Array,
    samples: Array,
    signs: Array,
    inputs: Array,
    bases: Array,
    activities: Array,
    logs: Array,
    rows: Array,
    worth: Array,
) -> None:
    """Write a phase's rows, and how often each should be drawn. Then change its coefficients."""
    for n, sample in enumerate(samples):
        row, weight = rows[n], weights[sample % 64]
        for i in range(inputs.shape[1]):
            row[i] = inputs[n, i]
        distance = signs[n] * coefficients[sample] - bases[n] / 4
        row[-4], row[-3], row[-2], row[-1] = activities[n], logs[n], distance - 0.5, distance + 0.5
        # Cheap frequencies in smooth blocks carry the payload.
        variance = (0.8 * activities[n] / ACTIVITY_SCALE) ** 2
        worth[n] = 1 / (1 + (weight / 2) ** 2) / (1 + variance * weight / 2)
        # A rough stand-in for embedding: residuals grow as they would under Gaussian tables.
        growth = np.sqrt(0.25 + 0.5 / (weight * variance)) - 0.5
        move, reach = 0.8 * growth * (exact[sample] - signs[n] * bases[n] / 4), weight**-0.5
        coefficients[sample] += np.rint(min(max(move, -reach), reach))
