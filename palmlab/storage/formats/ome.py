"""What the XML of an OME-TIFF says about its planes."""

import math
import re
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


def read_planes(path: Path, xml: str, bands: int, colours: int) -> Planes:
    """Parse the XML of a file with `bands` bands, each made from `colours` of its channels.

    Raise `InputError` for several cubes or files, and `ValueError` if the XML does not fit the file.
    """
    root = ElementTree.fromstring(xml)
    if root.find("{*}BinaryOnly") is not None or any(
        (uuid.text or "").strip() != root.get("UUID") and uuid.get("FileName") != path.name
        for uuid in root.iterfind(".//{*}TiffData/{*}UUID")
    ):
        raise links_out(path)
    images = root.findall("{*}Image/{*}Pixels")
    sizes = {axis: int(images[0].attrib[f"Size{axis}"]) for axis in "CZT"}
    sizes["C"] = max(sizes["C"] // colours, 1)
    if len(images) > 1 or sum(size > 1 for size in sizes.values()) > 1:
        raise InputError(f"{path} holds several cubes (series, times or depths). Export one to a file.")
    pixels, axis = images[0], max(sizes, key=sizes.__getitem__)
    if sizes[axis] != bands:
        raise ValueError(f"it describes {sizes[axis]} planes and holds {bands}")
    order = list(range(bands))
    for run in pixels.iterfind("{*}TiffData[@IFD]"):
        first, count = int(run.get(f"First{axis}", 0)), min(int(run.get("PlaneCount", 1)), bands)
        order[first : first + count] = range(int(run.attrib["IFD"]), int(run.attrib["IFD"]) + count)
    if sorted(order) != list(range(bands)):
        raise ValueError("its planes are not each stored once")
    channels = pixels.findall("{*}Channel")
    wavelengths_nm = [_channel_nm(channel) for channel in channels] if len(channels) == bands else []
    planes = sorted(pixels.iterfind("{*}Plane"), key=lambda plane: int(plane.get(f"The{axis}", 0)))
    exposures_s = [_quantity(plane, "ExposureTime", "s", _TO_S) for plane in planes]
    return Planes(
        order,
        wavelengths_nm or [math.nan] * bands,
        exposures_s if len(exposures_s) == bands and np.isfinite(exposures_s).all() else None,
        read_note(path, root.findtext("{*}Image/{*}Description", "")),
    )


def wavelength_in_name(name: str) -> float:
    """Return the wavelength that a band's name states, or NaN.

    >>> wavelength_in_name("band 3: 552.5nm"), wavelength_in_name("band 3")
    (552.5, nan)
    """
    found = re.search(r"(?<![\d.,])(\d{3,5}(?:[.,]\d+)?) ?nm", name, re.IGNORECASE)
    return float(found[1].replace(",", ".")) if found else math.nan


def _channel_nm(channel: ElementTree.Element) -> float:
    stated_nm = _quantity(channel, "EmissionWavelength", "nm", _TO_NM)
    return wavelength_in_name(channel.get("Name", "")) if math.isnan(stated_nm) else stated_nm


def _quantity(element: ElementTree.Element, name: str, default_unit: str, exponents: dict[str, int]) -> float:
    exponent = exponents.get(element.get(f"{name}Unit", default_unit))
    return math.nan if exponent is None else float(Decimal(element.get(name, "nan")).scaleb(exponent))
