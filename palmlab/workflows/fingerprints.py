"""Telling that two files hold the same cube, whatever their formats."""

import hashlib

import numpy as np

from palmlab.core.cube import Cube


def content_digest(cube: Cube) -> str:
    digest = hashlib.sha256(repr(tuple(map(int, cube.shape))).encode())
    for band in range(cube.shape[0]):
        digest.update(np.ascontiguousarray(cube.band(band)).data)
    return digest.hexdigest()[:32]
