"""The references' pattern and panel in an HDF5 file, the same in cubes and calibrations."""

from pathlib import Path

import numpy as np
from h5py import h5f, h5s

from palmlab.core.arrays import Array
from palmlab.core.low_rank import LowRankStack
from palmlab.core.references import STACK_NAMES, References
from palmlab.storage import hdf5
from palmlab.storage.chunks import create_stack, open_stack

_WORTH_COMPRESSING_BYTES = 2**17


def write_stacks(file: h5f.FileID, references: References) -> None:
    """Write whichever of the pattern and the panel the references have."""
    for name, stack in references.stacks.items():
        hdf5.write_attribute(file, f"{name}_bin_px", int(stack.bin_px))
        hdf5.write_array(file, f"{name}_weights", stack.weights)
        write_images(file, f"{name}_images", stack.images)


def read_stacks(path: Path, file: h5f.FileID) -> dict[str, LowRankStack]:
    """Return what `write_stacks` wrote, by the names that `References` takes."""
    return {
        name: LowRankStack(
            read_whole(path, file, f"{name}_weights"), read_whole(path, file, f"{name}_images"), int(side)
        )
        for name in STACK_NAMES
        if (side := hdf5.read_attribute(file, f"{name}_bin_px")) is not None
    }


def write_images(file: h5f.FileID, name: str, images: Array) -> None:
    """Write an (image, row, column) array, compressed if it is large."""
    if images.nbytes <= _WORTH_COMPRESSING_BYTES:
        hdf5.write_array(file, name, images)
    else:
        create_stack(file, name, images.shape, images.dtype).write_all(map(np.ascontiguousarray, images))


def read_whole(path: Path, file: h5f.FileID, name: str) -> Array:
    """Return a dataset, however it is stored."""
    dataset, settings = hdf5.open_dataset(path, file, name)
    values = hdf5.allocate_for(dataset)
    if dataset.rank != 3 or not (stack := open_stack(dataset, settings)):
        hdf5.check_filters(path, dataset, settings)
        dataset.read(h5s.ALL, h5s.ALL, values)
        return values
    for index, band in enumerate(values):
        band[:] = stack.read(index, range(band.shape[0]), range(band.shape[1]))
    return values
