"""Small synthetic files in the forms that other tools write."""

import numpy as np
from PIL import Image

from palmlab.api import open_cube

CUBE = np.random.default_rng(5).integers(100, 4000, (5, 18, 26)).astype("u2")
BANDS_LAST = np.moveaxis(CUBE, 0, -1)
NM = [500.0, 600.0, 700.0, 800.0, 900.0]


def listed(values):
    return f"{{{', '.join(map(str, values))}}}"


def write_envi(path, values, wavelengths_nm=NM, more=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    values.tofile(path.with_suffix(".raw"))
    bands, lines, samples = values.shape
    code = {"u2": 12, "i2": 2, "f4": 4}[values.dtype.str[1:]]
    header = (
        f"ENVI\nsamples={samples}\nlines={lines}\nbands={bands}\ndata type={code}\ninterleave=bsq\n{more}\n"
    )
    path.write_text(header + (f"wavelength={listed(wavelengths_nm)}" if wavelengths_nm else ""), "utf-8")
    return path


def write_images(folder, names):
    """Each is filled with its place in `names`."""
    for place, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((8, 8), place, "u1")).save(folder / name)


def read(path, **options):
    with open_cube(path, **options) as cube:
        return cube.array(), cube.wavelengths_nm.tolist()


def assert_reads(path, values=CUBE, expected_nm=NM, **options):
    found, found_nm = read(path, **options)
    np.testing.assert_array_equal(found, values, strict=True)
    np.testing.assert_array_equal(found_nm, expected_nm or [np.nan] * len(values))
