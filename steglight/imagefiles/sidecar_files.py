"""Files beside an image that georeference or describe it."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from steglight.imagefiles import contents
from steglight.imagefiles.formats import BY_NAME
from steglight.imagefiles.picture import Picture

# These follow the image's whole name, as in `a.tif.aux.xml`, and the next ones its stem.
AFTER_NAME = (
    *(".aux.xml", ".aux", ".xml", ".xmp", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr"),
    *(".vat.dbf", ".vat.cpg"),
)
AFTER_STEM = (
    ".wld",
    ".prj",
    ".tab",
    ".aux",
    ".rrd",
    ".xmp",
    ".rpb",
    ".rpc",
    ".imd",
    ".hdr",
    ".c2pa",
    "_rpc.txt",
)
CLASSES = "its samples are the labels of classes, and marking would change them"
NODATA_INDEX = "its no-data value is an index or a level, which the expanded stego would not have"
SEVERAL_NODATA = "its bands have different no-data values, which marking cannot all keep"


def sidecars(source: Path, target: Path) -> dict[Path, Path]:
    """Each sidecar of the image at `source`, with its name for an image at `target`."""
    return among(source, target, os.path.isfile)


def among(source: Path, target: Path, exists: Callable[[Path], bool]) -> dict[Path, Path]:
    found = {}
    for (start, ending), (new_start, new_ending) in zip(
        _names(source), _names(target), strict=True
    ):
        for case in (str.lower, str.upper):
            if exists(path := source.with_name(start + case(ending))) and path != source:
                found[path] = target.with_name(new_start + case(new_ending))
                break
    return found


def _names(image: Path) -> Iterator[tuple[str, str]]:
    suffix = image.suffix or ".wld"
    world_files = (suffix[:2] + suffix[-1] + "w", suffix + "w")  # As in .tfw and .tifw.
    yield from ((image.name, ending) for ending in AFTER_NAME)
    yield from ((image.stem, ending) for ending in (*world_files, *AFTER_STEM))


def apply(path: Path, picture: Picture) -> Picture:
    """Add the no-data values, classes and mask that GDAL keeps beside the image."""
    for ending, add in ((".aux.xml", _with_description), (".msk", _with_mask)):
        names = (path.with_name(path.name + case) for case in (ending, ending.upper()))
        if sidecar := next(filter(os.path.isfile, names), None):
            try:
                picture = add(picture, sidecar.read_bytes())
            # That must not stand between anyone and their payload, so it only stops marking.
            except Exception as error:
                hazard = f"its sidecar {sidecar.name} cannot be read for no-data ({error})"
                picture = replace(picture, hazards=(*picture.hazards, hazard))
    signs = {f"{path}.vat.dbf": CLASSES, str(path.with_suffix(".c2pa")): contents.C2PA}
    hazards = tuple(signs[name] for name in filter(os.path.isfile, signs))
    return replace(picture, hazards=tuple(dict.fromkeys(picture.hazards + hazards)))


def _with_description(picture: Picture, text: bytes) -> Picture:
    from xml.etree import ElementTree

    root = ElementTree.fromstring(text)
    stated = [element.text or "" for element in root.iterfind("PAMRasterBand/NoDataValue")]
    for element in root.iterfind("Metadata/MDI[@key='NODATA_VALUES']"):
        stated += (element.text or "").split()
    picture = with_nodata(picture, stated)
    if picture.layout and picture.nodata is not None:
        picture = replace(picture, hazards=(*picture.hazards, NODATA_INDEX))
    signs = ("CategoryNames", "GDALRasterAttributeTable[@tableType='thematic']")
    thematic = root.findtext("PAMRasterBand/Metadata/MDI[@key='LAYER_TYPE']") == "thematic"
    if thematic or any(root.find(f"PAMRasterBand/{sign}") is not None for sign in signs):
        return replace(picture, hazards=(*picture.hazards, CLASSES))
    return picture


def with_nodata(picture: Picture, stated: list[str]) -> Picture:
    """Take no-data values as GDAL writes them. One that is no integer matches no sample."""
    values = []
    for text in stated:
        with suppress(ValueError):
            if (value := float(text.replace(",", "."))).is_integer():
                values.append(int(value))
    if not values:
        return picture
    nodata = values[0] if picture.nodata is None else picture.nodata
    picture = replace(picture, nodata=nodata, reserved=(*picture.reserved, *values))
    hazards = () if picture.can_reserve() else (SEVERAL_NODATA,)
    return replace(picture, hazards=picture.hazards + hazards)


def _with_mask(picture: Picture, data: bytes) -> Picture:
    mask = (BY_NAME["TIFF"].module.decode(data).samples == 0).any(axis=3)
    if mask.shape != picture.samples.shape[:3]:
        raise ValueError("it is not of the image's size")
    return replace(picture, mask=mask if picture.mask is None else mask | picture.mask)
