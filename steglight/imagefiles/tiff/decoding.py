"""A TIFF file to its picture."""

import math
import re
from dataclasses import replace
from functools import partial

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from steglight.arrays import Array, Image
from steglight.errors import BadImage
from steglight.imagefiles import contents, sidecar_files
from steglight.imagefiles.picture import PALETTE_DATA, Picture, bit_range
from steglight.imagefiles.tiff import conversion, expansion, segments, splicing
from steglight.imagefiles.tiff.pages import COLOURS, File, Page
from steglight.imagefiles.tiff.parts import parts
from steglight.limits import check_size

GDAL_METADATA, GDAL_NODATA, DNG_VERSION, C2PA = 42112, 42113, 50706, 52545
GEO_TAGS = {33550, 33922, 34264, 34735, GDAL_METADATA, GDAL_NODATA, 50844}
SMALLEST, LARGEST = (280, 340), (281, 341)
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def decode(data: bytes) -> Picture:
    file = File(data)
    try:
        return _picture(file)
    except Exception as error:
        # What the decoder says of samples that are not there would hide the cause.
        if file.structure.damage:
            raise ValueError(file.structure.damage[0]) from error
        raise


def _picture(file: File) -> Picture:
    first, image = file.frames[0], file.frames[0].image
    geo = bool(GEO_TAGS & first.directory.fields.keys())
    _check(file, geo)
    frames = [page.samples() for page in file.frames]
    samples = frames[0] if len(frames) == 1 else np.concatenate(frames)
    extras = enumerate(image.extrasamples, samples.shape[3] - len(image.extrasamples))
    whole_bytes = image.bitspersample % 8 == 0 or first.is_packed
    mask = _mask(file, samples)
    others = [page for page in file.pages if page not in file.frames] + file.below(first)
    more = any(not page.image.is_mask for page in others) or _stack_size(first) > len(file.pages)
    picture = Picture(
        samples,
        COLOURS.get(first.photometric, "other"),
        declared_range=None if whole_bytes else bit_range(image.bitspersample, False),
        alpha=tuple(band for band, kind in extras if kind in ALPHAS),
        essentials=frozenset(
            ["geo tags"] * geo + ["other pages"] * more + ["mask"] * (mask is not None)
        ),
        bounds=None if first.is_packed else _bounds(first, samples),
        # A tile that the file leaves out has no place for other samples.
        reserved=tuple({int(p.image.nodata) for p in file.frames if 0 in p.image.databytecounts}),
        mask=mask,
        hazards=(contents.C2PA,) * any(C2PA in page.directory.fields for page in file.pages),
        damage=next(iter(file.structure.damage), None),
        digests=contents.later(partial(parts, file, samples, mask)),
        rewrite=partial(_rewrite, file, samples),
        uncompressed=file.structure.end <= len(file.data)
        and all(page.image.compression == COMPRESSION.NONE for page in file.frames),
        layout=partial(expansion.layout, file) if first.is_packed else None,
    )
    return conversion.with_metadata(_with_gdal_tags(picture, first), file)


def _check(file: File, geo: bool) -> None:
    first, image = file.frames[0], file.frames[0].image
    if DNG_VERSION in file.pages[0].directory.fields or image.photometric == PHOTOMETRIC.CFA:
        raise BadImage("it is an image in a format that is not supported (camera raw)")
    if image.sampleformat in (3, 5, 6):
        raise BadImage("it has float samples" if image.sampleformat == 3 else "it is complex")
    if not isinstance(image.bitspersample, int) or image.bitspersample > 16:
        raise BadImage(f"it has {image.bitspersample} bits a sample, and the most is 16")
    if geo and first.is_packed:
        low = f"it is a map of {image.bitspersample}-bit values, which marking would have to expand"
        raise BadImage(PALETTE_DATA if first.is_indexed else low)
    if not all(image.shaped):
        raise ValueError("its first page has no samples")
    bands = image.samplesperpixel + 2 * first.is_indexed
    check_size(len(file.frames) * math.prod(image.shaped[1:4]), bands)
    for page in file.frames:
        if len(page.directory.segments(page.offsets_tag)) < math.prod(page.image.chunked):
            raise ValueError("a page lists fewer strips or tiles than it needs")
    # ImageJ may list only the first page of a stack, whose frames then follow one another.
    unlisted = _stack_size(first) > len(file.pages) and image.compression == COMPRESSION.NONE
    if unlisted and image.dataoffsets[0] + _stack_size(first) * image.nbytes > len(file.data):
        file.structure.damage.append(f"it ends before its {_stack_size(first)} frames do")


def _stack_size(page: Page) -> int:
    found = re.match(r"ImageJ=.*?\nimages=(\d+)", page.image.description, re.DOTALL)
    return int(found[1]) if found else 1


def _mask(file: File, samples: Image) -> Array | None:
    """A frame's mask lies in its own directories, or follows it before the next frame."""
    mask, depth, frame = None, len(samples) // len(file.frames), -1
    frames = set(file.frames)
    for page in file.pages:
        frame += page in frames
        for found in (page, *file.below(page)):
            image = found.image
            fits = image.shaped[1:4] == (depth, *samples.shape[1:3]) and frame >= 0
            if image.is_mask and fits and found not in frames:
                check_size(math.prod(image.shaped[1:4]), image.samplesperpixel)
                mask = np.zeros(samples.shape[:3], bool) if mask is None else mask
                mask[frame * depth : (frame + 1) * depth] |= (found.stored() == 0).any(axis=3)
    return mask


def _bounds(page: Page, samples: Image) -> tuple[int, int] | None:
    """The smallest and largest value that the tags state, as far as they are true."""
    limits = np.iinfo(samples.dtype)
    lows = [value for code in SMALLEST for value in page.directory.numbers(code)]
    highs = [value for code in LARGEST for value in page.directory.numbers(code)]
    return (
        min(lows) if lows and min(lows) <= samples.min() else limits.min,
        max(highs) if highs and max(highs) >= samples.max() else limits.max,
    )


def _with_gdal_tags(picture: Picture, page: Page) -> Picture:
    nodata, items = (
        (page.directory.value(code) or b"").decode("latin-1").strip("\0")
        for code in (GDAL_NODATA, GDAL_METADATA)
    )
    listed = re.search(r'name="NODATA_VALUES"[^>]*>([^<]*)', items)
    picture = sidecar_files.with_nodata(picture, [nodata, *(listed[1].split() if listed else [])])
    if re.search(r'name="LAYER_TYPE"[^>]*>thematic<|tableType="thematic"', items):
        return replace(picture, hazards=(*picture.hazards, sidecar_files.CLASSES))
    return picture


def _rewrite(file: File, old: Image, new: Image) -> bytes:
    changes, count = {}, len(file.frames)
    for page, before, after in zip(
        file.frames, np.split(old, count), np.split(new, count), strict=True
    ):
        tags = expansion.tags(page) if page.is_packed else segments.lossless_tags(page)
        changes[page.directory.offset] = segments.change(file, page, tags, after, before)
    return splicing.splice(file.structure, changes)
