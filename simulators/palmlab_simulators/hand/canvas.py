"""Drawing on, and reading from, the sheet that holds a hand's maps."""

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats

MM_PER_PX = 0.45
_CORNER_MM = np.array([-76.0, -148.0])
SHAPE = (544, 416)
_FRACTION_BITS = 4


def blank() -> Array:
    return np.zeros(SHAPE, np.uint8)


def axes_mm() -> tuple[Floats, Floats]:
    """x of each column, and y of each row."""
    x, y = (_CORNER_MM[axis] + MM_PER_PX * np.arange(SHAPE[1 - axis]) for axis in (0, 1))
    return x.astype(np.float32), y.astype(np.float32)


def smooth(points_mm: Floats, *, closed: bool = False) -> Floats:
    """Round a path of (point, 2) by cutting its corners (Chaikin). An open path keeps its ends."""
    for _ in range(3):
        path = np.concatenate([points_mm, points_mm[:1]]) if closed else points_mm
        step = np.diff(path, axis=0) / 4
        cut = np.stack([path[:-1] + step, path[1:] - step], axis=1).reshape(-1, 2)
        points_mm = cut if closed else np.concatenate([path[:1], cut, path[-1:]])
    return points_mm


def stroke(image: Array, paths_mm: Floats, strength: float, thickness_px: int = 1) -> None:
    """Draw one (point, 2) path, or a stack of them."""
    paths = list(_fixed_point(paths_mm).reshape(-1, *paths_mm.shape[-2:]))
    cv2.polylines(image, paths, False, (255 * strength,), thickness_px, cv2.LINE_AA, _FRACTION_BITS)


def distance_outside_mm(outline_mm: Floats) -> Floats:
    """Signed distance to a closed outline: negative inside."""
    inside = blank()
    cv2.fillPoly(inside, [_fixed_point(outline_mm)], (1,), cv2.LINE_8, _FRACTION_BITS)
    out, within = (cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5) for mask in (1 - inside, inside))
    return blur((out - within) * MM_PER_PX, 1.0)


def blur(image: Array, sigma_mm: float) -> Floats:
    """A drawn image comes back with full strength as 1."""
    values = image * np.float32(1 / 255) if image.dtype == np.uint8 else image
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma_mm / MM_PER_PX), np.float32)


def mottle(rng: np.random.Generator, grain_mm: float) -> Floats:
    """Random blotches of about `grain_mm`, with a deviation near 1."""
    coarse = rng.standard_normal([int(side * MM_PER_PX / grain_mm) + 2 for side in SHAPE], np.float32)
    return np.asarray(cv2.resize(coarse, SHAPE[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def sample(maps: Floats, points_mm: Floats) -> Floats:
    """Read (map, row, column) at (2, row, column) points. The forearm runs on past the sheet's edge."""
    x_px, y_px = (points_mm - _CORNER_MM.astype(np.float32)[:, None, None]) / np.float32(MM_PER_PX)
    np.clip(x_px, 0, SHAPE[1] - 1, out=x_px)
    np.maximum(y_px, 0, out=y_px)
    values = np.empty((len(maps), *x_px.shape), np.float32)
    for image, out in zip(maps, values, strict=True):
        cv2.remap(image, x_px, y_px, cv2.INTER_LINEAR, out, cv2.BORDER_REFLECT)
    return values


def _fixed_point(points_mm: Floats) -> Array:
    return np.asarray(np.rint((points_mm - _CORNER_MM) * (2**_FRACTION_BITS / MM_PER_PX)), np.int32)
