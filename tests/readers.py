"""What readers that share no code with steglight say of a file."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SYSTEM_PYTHON = "/usr/bin/python3"  # Debian's GDAL is built for this one.
GDAL = """
import hashlib, json, sys
from osgeo import gdal
from osgeo_utils.samples.validate_cloud_optimized_geotiff import validate

def report(path):
    said = []
    gdal.PushErrorHandler(lambda level, _, text: level > gdal.CE_Debug and said.append(text))
    data = gdal.Open(path)
    found = {"complaints": said}
    if data:
        bands = [data.GetRasterBand(band + 1) for band in range(data.RasterCount)]
        pixels = [band.ReadRaster() or b"" for band in bands]
        found["samples"] = hashlib.sha256(b"".join(pixels)).hexdigest()
        found["mask"] = hashlib.sha256(bands[0].GetMaskBand().ReadRaster() or b"").hexdigest()
        found["place"] = [data.GetGeoTransform(), data.GetProjection()]
        found["block"] = bands[0].GetBlockSize()
        found["nodata"] = [band.GetNoDataValue() for band in bands]
        found["overviews"] = [
            bands[0].GetOverview(level).Checksum() for level in range(bands[0].GetOverviewCount())
        ]
        found["cog"] = data.GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG"
        if found["cog"]:
            warnings, errors, _ = validate(data, full_check=True)
            said += warnings + errors
    gdal.PopErrorHandler()
    found["complaints"] = sorted({text.split(path.split("/")[-1])[-1] for text in said})
    return found

print(json.dumps({path: report(path) for path in sys.argv[1:]}))
"""


def installed():
    return all(map(shutil.which, ["dciodvfy", "dcmdump", "gdalinfo", "opj_decompress", "pngcheck"]))


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"{', '.join(missing)} is not installed")


def run(*command, check=True):
    need(command[0])
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=120)
    said = (done.stdout + done.stderr).decode(errors="replace")
    assert not check or done.returncode == 0, said
    return said if done.returncode == 0 else f"{said}\nError: status {done.returncode}"


def gdal(*paths):
    """A report for each file, from one process. A cloud-optimised one is validated in full."""
    need("gdalinfo", SYSTEM_PYTHON)
    done = subprocess.run([SYSTEM_PYTHON, "-c", GDAL, *map(str, paths)], capture_output=True)
    if b"No module named 'osgeo" in done.stderr:
        pytest.skip("GDAL's Python package is not installed")
    assert done.returncode == 0, done.stderr.decode()
    reports = json.loads(done.stdout)
    return [reports[str(path)] for path in paths]


def complaints(path):
    """The errors and warnings of the validators for the file's format."""
    path = Path(path)
    if path.suffix == ".png":
        lines = run("pngcheck", "-q", path, check=False).splitlines()
    elif path.suffix == ".dcm":
        said = run("dciodvfy", path, check=False) + "\n" + run("dcmdump", path, check=False)
        lines = [line for line in said.splitlines() if re.search("Error|Warning|^[EWF]: ", line)]
    elif path.suffix in (".jp2", ".j2k"):
        said = run("opj_decompress", "-i", path, "-o", "decoded.raw", check=False)
        lines = [line for line in said.splitlines() if re.search("Error|ERROR|WARNING", line)]
    else:
        lines = []
    return {line.replace(str(path), "") for line in lines}
