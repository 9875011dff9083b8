"""Telling that two files hold the same cube, whatever their formats."""

import hashlib

import numpy as np

from palmlab.core.cube import Cube


def content_digest(cube: Cube) -> str:
    """Return a hash of a cube's shape and values that does not depend on the file's format."""
    digest = hashlib.sha256(repr(tuple(map(int, cube.shape))).encode())
    dtype = np.dtype(np.uint16) if np.can_cast(cube.dtype, np.uint16) else cube.dtype  # As a replay has them.
    for band in range(cube.shape[0]):
        digest.update(np.ascontiguousarray(cube.band(band), dtype).data)
    return digest.hexdigest()[:32]
