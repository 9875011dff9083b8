"""Cutting and resizing images without aliasing."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.plan import ROI_SIZE_PX
from palmlab.recognition.roi.placement import ROI_BOX, Box, Placement

Reader = Callable[[slice, slice], Array]  # Gives some rows and columns of an image.


def finite(image: Array) -> Floats:
    """The image as float32. A lone missing pixel takes its neighbours' mean, and a missing area is 0."""
    values = np.asarray(image, np.float32)
    if image.dtype.kind != "f" or (known := np.isfinite(values)).all():
        return values
    values = np.where(known, values, np.float32(0))
    is_lone = ~known & (
        cv2.morphologyEx(known.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > 0
    )
    values[is_lone] = cv2.blur(values, (5, 5))[is_lone] / cv2.blur(known.astype(np.float32), (5, 5))[is_lone]
    return values


def noise_level(image: Floats) -> float:
    """The noise's standard deviation, from differences between neighbours on a sample of the rows."""
    return 1.05 * float(np.median(np.abs(np.diff(image[:: max(1, len(image) // 16)]))))


def binned(image: Array, factor: int) -> Floats:
    """Means of whole blocks of `factor` pixels a side."""
    if factor <= 1:
        return finite(image)
    rows, columns = image.shape[0] // factor, image.shape[1] // factor
    blocks = image[: rows * factor, : columns * factor]
    if blocks.dtype not in (np.uint8, np.uint16):
        blocks = finite(blocks)
    return np.asarray(cv2.resize(blocks, (columns, rows), interpolation=cv2.INTER_AREA), np.float32)


def resized(image: Floats, rows: int, columns: int) -> Floats:
    """Return the image at a new size: averaged if it shrinks, and interpolated if it grows."""
    if image.shape == (rows, columns):
        return image
    shrinks = image.shape[0] > rows or image.shape[1] > columns
    return np.asarray(
        cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    )


def window(points: Floats, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns about (x, y) points, kept inside an image and never empty."""
    size = np.array(shape[::-1])
    first = np.clip(np.floor(points.min(axis=0)), 0, size - 1).astype(int)
    last = np.clip(np.ceil(points.max(axis=0)) + 1, first + 1, size).astype(int)
    return slice(int(first[1]), int(last[1])), slice(int(first[0]), int(last[0]))


def part_about(
    read: Reader, shape: tuple[int, ...], placement: Placement, box: Box
) -> tuple[Array, Placement]:
    """Return the part of an image of `shape` that holds a box, and the placement within that part."""
    rows, columns = window(placement.outline(box), shape)
    return read(rows, columns), placement.moved(-np.array([columns.start, rows.start]))


def cut(image: Floats, placement: Placement, box: Box, columns: int) -> Floats:
    """The box, fingers up, `columns` wide. Where it leaves the image, the image's edge goes on."""
    rows = round(columns * box.height / box.width)
    # warpAffine cannot average, so warp at about the image's own scale and average afterwards.
    factor = max(1, math.ceil(box.width * placement.span_px / columns - 0.25))
    return resized(
        _warp(image, placement, box, rows * factor, columns * factor, cv2.INTER_LINEAR), rows, columns
    )


def warp(image: Floats, placement: Placement, box: Box, columns: int) -> Floats:
    """As `cut`, without averaging: for an image that has about the right scale already."""
    return _warp(image, placement, box, round(columns * box.height / box.width), columns, cv2.INTER_LINEAR)


def cut_nearest(image: Array, placement: Placement) -> Floats:
    """Pixels of the ROI as they are, for counting."""
    return _warp(finite(image), placement, ROI_BOX, ROI_SIZE_PX, ROI_SIZE_PX, cv2.INTER_NEAREST)


def _warp(image: Floats, placement: Placement, box: Box, rows: int, columns: int, method: int) -> Floats:
    step = box.width / columns
    grid = np.array([[step, 0, (step - box.width) / 2], [0, step, box.top + step / 2], [0, 0, 1]])
    matrix, flags = placement.matrix @ grid, method | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(image, matrix, (columns, rows), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )
