"""What the name of a file says that it holds. Extensions are in lower case."""

import re

HDF5 = (".h5", ".hdf5", ".hdf", ".he5")
ENVI_HEADER = (".hdr",)
TIFF = (".tif", ".tiff", ".btf", ".tf8")
IMAGE = (".png", ".bmp", ".jpg", ".jpeg", ".pgm", ".ppm", ".pnm")
ARRAYS = (".mat", ".npy", ".npz", ".nc", ".nc4")
READABLE = HDF5 + ENVI_HEADER + TIFF + IMAGE + ARRAYS
ENVI_DATA = ("", ".img", ".dat", ".raw", ".bin", ".cue", ".bsq", ".bil", ".bip", ".hyspex", ".sli")
ENVI_DATA_WRITTEN = ".img"

_REFERENCE = re.compile(r"(^|[/\\])(dark|white|whitedark)ref(_[^/\\]+|(erence)?(\.\w+)?)$", re.IGNORECASE)


def is_reference(path: str) -> bool:
    """Tell whether a file has the name of a scanner's dark or white reference, and so shows no palm."""
    return bool(_REFERENCE.search(path))
