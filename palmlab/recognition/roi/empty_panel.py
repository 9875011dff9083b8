"""Tell which parts of a frame are the bare panel, by comparing them with the empty panel's reference."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.recognition.roi.resample import noise_level

LEAST_PALM = 0.04  # The radius of the smallest palm, as a share of the frame's shorter side.
_LEAST_FINGER, _MOST_SPECKS = 0.018, 0.02  # As shares of that side, and of the frame.
_RECOGNISED = 0.6  # The median departure about the border, as a share of the loose tolerance.
# How far bare ground may be from its reference: as a share, in reflectance, and as a share of an edge.
_LOOSELY, _CLOSELY = (0.03, 0.008, 0.2), (0.008, 0.003, 0.08)
_LIGHT_RANGE = (0.5, 2.0)
_EVEN_MATCH, _LEAST_MATCH_BLOCKS = 0.25, 20
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class Cover:
    """What lies on the panel."""

    weight: Floats  # 0 where every band is as it was with no hand, rising to 1 where one is not.
    unchanged: Floats  # The first band where any patch, however small, is as it was with no hand. Else NaN.
    widest: tuple[float, float] | None  # The (x, y) middle of the widest thing, if it is as wide as a palm.
    bare: bool  # Not so much as a fingertip.

    @classmethod
    def of(cls, bands: Floats, empty: Floats) -> Self | None:
        """Compare whole frames with the empty panel, both as (band, row, column) reflectance in blocks.

        Return None if the panel is not recognised, as with the lamps off or the white target in view.
        """
        lights = [
            np.median(_border(now) / np.maximum(_border(was), 1e-3))
            for now, was in zip(bands, empty, strict=True)
        ]
        if not _LIGHT_RANGE[0] < lights[0] < _LIGHT_RANGE[1]:
            return None
        empty = empty * np.clip(lights, *_LIGHT_RANGE).astype(np.float32)[:, None, None]
        loose, close = np.stack([_departures(*pair) for pair in zip(bands, empty, strict=True)], axis=1)
        worst = np.abs(loose).max(axis=0)
        if np.median(_border(worst)) > _RECOGNISED:
            return None
        # Skin of the ground's own grey matches it in blotches. Bare ground matches it evenly.
        cores = cv2.erode((worst < 1).view(np.uint8), _CROSS)
        count, labels = cv2.connectedComponents(cores, connectivity=4)
        areas = np.maximum(np.bincount(labels.ravel(), minlength=count), 1)
        means, squares = (
            np.array([np.bincount(labels.ravel(), values.ravel(), count) / areas for values in powers])
            for powers in (loose, loose**2)
        )
        even = ((squares - means**2).max(axis=0) < _EVEN_MATCH**2) & (areas >= _LEAST_MATCH_BLOCKS)
        even[0] = False
        # The largest match is the ground even under light that has grown uneven, if it frames the picture.
        even[1:] |= np.bincount(_border(labels), minlength=count)[1:] > len(_border(labels)) / 4
        near_bare = cv2.dilate(even[labels].view(np.uint8), np.ones((5, 5), np.uint8))
        weight = np.maximum(np.clip(2 * np.abs(close).max(axis=0) - 1.5, 0, 1), 1 - near_bare)
        _, radius, _, (x, y) = cv2.minMaxLoc(cv2.distanceTransform(np.pad(1 - near_bare, 1), cv2.DIST_L2, 3))
        width = (radius + 1) / min(labels.shape)
        bare = width < _LEAST_FINGER and bool((worst > 1).mean() < _MOST_SPECKS)
        patches = cv2.morphologyEx((worst < 1).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        unchanged = np.where(patches, bands[0], np.nan)
        return cls(weight, unchanged, (x - 1, y - 1) if width >= LEAST_PALM else None, bare)


def _departures(band: Floats, empty: Floats) -> Floats:
    """As multiples of the loose and the close tolerance."""
    difference, edges = band - empty, cv2.morphologyEx(empty, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    noise = 2.5 * noise_level(difference)
    tolerances = [
        share * np.abs(empty) + edge * edges + (flare + noise) for share, flare, edge in (_LOOSELY, _CLOSELY)
    ]
    return np.asarray(difference / np.stack(tolerances))


def _border(image: Array) -> Array:
    edge = max(1, min(image.shape) // 16)
    sides = image[:edge], image[-edge:], image[:, :edge], image[:, -edge:]
    return np.concatenate([side.ravel() for side in sides])
