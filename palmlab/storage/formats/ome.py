"""What the XML of an OME-TIFF says about its planes."""

import math
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import InputError
from palmlab.storage.checks import links_out
from palmlab.storage.formats.note import read_note, write_note
from palmlab.storage.formats.wavelengths import from_names

_TO_NM = {"nm": 0, "µm": 3, "mm": 6, "cm": 7, "m": 9, "pm": -3, "Å": -1}
_TO_S = {"s": 0, "ms": -3, "µs": -6, "ns": -9}


@dataclass(frozen=True)
class Planes:
    """What a TIFF says about its bands."""

    stored_order: list[int]  # For each band, its place in the file.
    wavelengths_nm: list[float]
    exposures_s: list[float] | None = None
    info: CubeInfo | None = None


def describe_planes(cube: Cube) -> dict[str, Any]:
    """Return the metadata from which tifffile makes the XML."""
    channels = [
        {}
        if math.isnan(nm)
        else {"Name": f"{nm:g} nm", "EmissionWavelength": nm, "EmissionWavelengthUnit": "nm"}
        for nm in cube.wavelengths_nm.tolist()
    ]
    described = {"axes": "CYX", "Description": write_note(cube.info), "Channel": channels}
    if cube.exposures_s is not None:
        described["Plane"] = [{"ExposureTime": s, "ExposureTimeUnit": "s"} for s in cube.exposures_s.tolist()]
    return described


def read_planes(path: Path, xml: str, stored_planes: int, samples: int, bands_a_plane: int) -> Planes:
    """Parse the XML of a file whose planes each have `samples` channels, read as `bands_a_plane` bands.

    Raise `InputError` for several cubes or files, and `ValueError` if the XML does not fit the file.
    """
    root = ElementTree.fromstring(xml)
    # Micro-Manager gives a file no UUID, so once it is renamed only the count of files shows it whole.
    files = {
        ((uuid.text or "").strip(), uuid.get("FileName")) for uuid in root.iterfind(".//{*}TiffData/{*}UUID")
    }
    others = [name for uuid, name in files if uuid != root.get("UUID") and name != path.name]
    if root.find("{*}BinaryOnly") is not None or (others and (root.get("UUID") or len(files) > 1)):
        raise links_out(path)
    images = root.findall("{*}Image/{*}Pixels")
    sizes = {axis: int(images[0].get(f"Size{axis}", 1)) for axis in "CZT"}
    sizes["C"] = max(sizes["C"] // samples, 1)
    if len(images) > 1 or sum(size > 1 for size in sizes.values()) > 1:
        raise InputError(f"{path} holds several cubes (series, times or depths). Export one to a file.")
    pixels, axis = images[0], max(sizes, key=sizes.__getitem__)
    if sizes[axis] != stored_planes:
        if others:
            raise links_out(path)
        raise ValueError(f"it describes {sizes[axis]} planes and holds {stored_planes}")
    order = list(range(stored_planes))
    for run in pixels.iterfind("{*}TiffData[@IFD]") if samples == 1 or axis != "C" else ():
        first, count = int(run.get(f"First{axis}", 0)), min(int(run.get("PlaneCount", 1)), stored_planes)
        order[first : first + count] = range(int(run.attrib["IFD"]), int(run.attrib["IFD"]) + count)
    if sorted(order) != list(range(stored_planes)):
        raise ValueError("its planes are not each stored once")
    bands = stored_planes * bands_a_plane
    channels = pixels.findall("{*}Channel")
    wavelengths_nm = _channels_nm(channels) if len(channels) == bands else []
    planes = sorted(pixels.iterfind("{*}Plane"), key=lambda plane: int(plane.get(f"The{axis}", 0)))
    exposures_s = [_quantity(plane, "ExposureTime", "s", _TO_S) for plane in planes]
    return Planes(
        [plane * bands_a_plane + band for plane in order for band in range(bands_a_plane)],
        wavelengths_nm or [math.nan] * bands,
        exposures_s if len(exposures_s) == bands and np.isfinite(exposures_s).all() else None,
        read_note(path, root.findtext("{*}Image/{*}Description", "")),
    )


def _channels_nm(channels: list[ElementTree.Element]) -> list[float]:
    stated = [_quantity(channel, "EmissionWavelength", "nm", _TO_NM) for channel in channels]
    named = from_names([channel.get("Name", "") for channel in channels])
    return [named_nm if math.isnan(nm) else nm for nm, named_nm in zip(stated, named, strict=True)]


def _quantity(element: ElementTree.Element, name: str, default_unit: str, exponents: dict[str, int]) -> float:
    exponent = exponents.get(element.get(f"{name}Unit", default_unit))
    return math.nan if exponent is None else float(Decimal(element.get(name, "nan")).scaleb(exponent))
