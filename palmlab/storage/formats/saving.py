"""Save a cube in the format that a file's extension names."""

from pathlib import Path

from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.storage.formats import suffixes


def files_saved_as(path: Path) -> list[Path]:
    """Return the files that `save_cube` would write, and so replace."""
    is_envi = path.suffix.lower() in suffixes.ENVI_HEADER
    return [path, path.with_suffix(suffixes.ENVI_DATA_WRITTEN)] if is_envi else [path]


def save_cube(path: Path, cube: Cube) -> list[Path]:
    """Write a cube, and return the files written. Raise `InputError` for an unknown extension.

    Only HDF5 keeps references, frame times and temperatures.
    """
    suffix = path.suffix.lower()
    if suffix in suffixes.HDF5:
        from palmlab.storage.cube_file import write_cube

        write_cube(path, cube)
        return [path]
    if suffix not in suffixes.ENVI_HEADER + suffixes.TIFF:
        raise InputError(f"{path} names no format that palmlab writes. End it in .h5, .hdr or .ome.tif.")
    if not cube.shape[0]:
        raise InputError(f"The cube for {path} was stopped before its first frame. Choose another cube.")
    if suffix in suffixes.TIFF:
        from palmlab.storage.formats.tiff import save_ome_tiff

        return save_ome_tiff(path, cube)
    from palmlab.storage.formats.envi import save_envi

    return save_envi(path, cube)
