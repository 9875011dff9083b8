"""The dark and white references that a line scanner saves beside a capture."""

import os
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.bands import SAME_BAND_NM
from palmlab.core.errors import InputError
from palmlab.core.references import References
from palmlab.storage.formats import suffixes
from palmlab.storage.formats.envi import EnviCube
from palmlab.storage.formats.envi_header import Header


def references_beside(capture: EnviCube) -> References | None:
    """Return a capture's references, if both lie beside it. Raise `InputError` if they do not fit it."""
    if capture.is_own or capture.info.values == "reflectance" or suffixes.is_reference(capture.path.name):
        return None
    found = {kind: path for kind in ("dark", "white", "whitedark") if (path := _find(capture, kind))}
    if not {"dark", "white"} <= set(found):
        return None
    (dark, _), (white, white_ms) = (_mean(found[kind], capture) for kind in ("dark", "white"))
    light = white - (_mean(found["whitedark"], capture)[0] if "whitedark" in found else dark)
    if (capture_ms := _exposure_ms(capture)) and white_ms:
        light *= capture_ms / white_ms
    if np.median(light) <= 1:
        raise InputError(
            f"{found['white']} is not brighter than {found['dark'].name} by more than one count.",
            "Check that they are not swapped, or move both away to read the capture as it is.",
        )
    dark, white = np.broadcast_arrays(dark, dark + light)
    return References(dark.copy(), white.copy(), 1, np.empty((0, 2), np.intp))


def _find(capture: EnviCube, kind: str) -> Path | None:
    """Specim's start the capture's own name. Headwall's serve a folder, but not the results saved in it."""
    header = capture.path
    names = [
        f"{prefix}_{header.name}" for prefix in (f"{kind.upper()}REF", f"{kind}ref", f"{kind.title()}Ref")
    ]
    if capture.stored_dtype.kind != "f":
        names += [f"{name}{header.suffix}" for name in (f"{kind}Reference", f"{kind.upper()}REF")]
    return next(filter(os.path.isfile, map(header.with_name, names)), None)


def _mean(path: Path, capture: EnviCube) -> tuple[Floats, float]:
    """The mean line, or each pixel of a frame as large as the capture's; and the exposure."""
    with EnviCube(Header(path), None) as cube:
        apart_nm = (
            np.abs(cube.wavelengths_nm - capture.wavelengths_nm) if cube.shape[0] == capture.shape[0] else 0
        )
        if cube.shape[::2] != capture.shape[::2] or np.any(apart_nm > SAME_BAND_NM):
            raise InputError(
                f"{path} has other bands or another width than its capture, {capture.path.name}.",
                "Copy the right reference, or move it away to read the capture as it is.",
            )
        bands = (np.ma.masked_invalid(cube.corrected(band)) for band in range(cube.shape[0]))
        if cube.shape != capture.shape:
            bands = (band.mean(axis=0, keepdims=True) for band in bands)
        return np.array([band.filled(0) for band in bands], np.float32), _exposure_ms(cube)


def _exposure_ms(cube: EnviCube) -> float:
    return float(next(iter(cube.header.numbers("tint")), 0))
