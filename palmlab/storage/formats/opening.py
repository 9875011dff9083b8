"""Open any file that holds a cube. Each format's library is loaded only when it is needed."""

from pathlib import Path

from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.storage.atomic import disk_errors
from palmlab.storage.formats import suffixes


def open_cube(path: Path) -> Cube:
    """Open a cube or an image, to be closed after use. Raise `PalmlabError` if it cannot be read.

    A lone image is a cube of one band whose wavelength is NaN.
    """
    with disk_errors(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a cube or an image in it.")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty. Copy or export it again.")
    suffix = path.suffix.lower()
    if suffix in suffixes.HDF5:
        from palmlab.storage.cube_file import CubeFile

        return CubeFile(path)
    if suffix in suffixes.TIFF:
        from palmlab.storage.formats.tiff import open_tiff

        return open_tiff(path)
    if suffix in suffixes.IMAGE:
        from palmlab.storage.formats.images import open_image

        return open_image(path)
    from palmlab.storage.formats.envi import open_envi

    return open_envi(path)
