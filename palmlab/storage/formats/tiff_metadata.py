"""What ImageJ, Micro-Manager, GDAL and tifffile say about the bands of a TIFF."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from palmlab.core.errors import InputError
from palmlab.storage.formats.scaling import Scaling
from palmlab.storage.formats.wavelengths import LIST_NAME, from_names, in_nm


def array_description(first: Any) -> dict[str, Any]:
    """Return what tifffile noted of the array that starts at a page, if anything."""
    noted = first.shaped_description
    return dict(tifffile.tifffile.shaped_description_metadata(noted)) if noted else {}


def stated_pages(path: Path, file: tifffile.TiffFile, first: Any) -> int | None:
    """Return how many pages the description promises. Raise `InputError` if they are several cubes."""
    imagej = file.imagej_metadata or {}
    lengths = [imagej.get(axis, 1) for axis in ("channels", "slices", "frames")]
    count: int | None = imagej.get("images")
    if described := array_description(first):
        lengths = list(described["shape"])
        count = math.prod(lengths) // first.size
        for length in first.shape:
            if length in lengths:
                lengths.remove(length)
    if sum(length > 1 for length in lengths) > 1:
        raise InputError(f"{path} is a hyperstack of several cubes. Export one to a file.")
    return count


def stated_wavelengths(file: tifffile.TiffFile, pages: list[Any], bands: int) -> list[float]:
    """Return the first list that has a wavelength for any of `bands` bands, or NaN for each."""
    fitting = (
        listed for listed in _lists(file, pages) if len(listed) == bands and not np.isnan(listed).all()
    )
    return next(fitting, [math.nan] * bands)


def stated_scaling(file: tifffile.TiffFile, first: Any, bands: int) -> Scaling:
    """Return GDAL's missing value, scales and offsets, or ImageJ's calibration if it is a straight line."""
    if (imagej := file.imagej_metadata or {}).get("cf") == 0:  # It stores signed values in this way too.
        return Scaling((), (float(imagej["c1"]),) * bands, (float(imagej["c0"]),) * bands)
    items = _gdal_items(first)
    gains, offsets = (
        tuple(float(items[name].get(band, usual)) for band in range(bands)) if name in items else ()
        for name, usual in (("scale", 1), ("offset", 0))
    )
    return Scaling((float(first.tags.valueof("GDAL_NODATA", "nan").replace(",", ".")),), gains, offsets)


def _lists(file: tifffile.TiffFile, pages: list[Any]) -> Iterator[list[float]]:
    items = {name: [texts[band] for band in sorted(texts)] for name, texts in _gdal_items(pages[0]).items()}
    described = {**items, **(file.imagej_metadata or {}), **array_description(pages[0])}
    for key, value in described.items():
        if LIST_NAME.fullmatch(key):
            texts = (
                re.split(r"[,;\s]+", value.strip("[]{}() ")) if isinstance(value, str) else np.ravel(value)
            )
            if all(re.fullmatch(r"\d+(\.\d*)?(e[-+]?\d+)?", str(text)) for text in texts):
                yield in_nm(
                    np.array(texts, float), next(iter(items.get("wavelength_units", [])), "")
                ).tolist()
    summary = (file.micromanager_metadata or {}).get("Summary", {}) if file.is_micromanager else {}
    for names in (described.get("Labels"), items.get("description"), summary.get("ChNames")):
        yield from_names([names] if isinstance(names, str) else [str(name) for name in names or []])
    yield from_names([str(page.tags.valueof("PageName", "")) for page in pages])
    if not (file.is_imagej or file.is_shaped or file.is_ome):
        yield from_names([page.description if len(page.description) < 100 else "" for page in pages])


def _gdal_items(page: Any) -> dict[str, dict[int, str]]:
    """Each item's text for each band, by the item's name."""
    items: dict[str, dict[int, str]] = {}
    for item in ElementTree.fromstring(page.tags.valueof("GDAL_METADATA", "<none/>")).iterfind(
        "Item[@sample]"
    ):
        items.setdefault(item.get("name", "").lower(), {})[int(item.attrib["sample"])] = item.text or ""
    return items
