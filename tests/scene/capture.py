"""Whole frames of a scene, with no devices between."""

import numpy as np

from palmlab.core.cube import ArrayCube
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.roi.extract import extract

SHAPE = (400, 400)


def rois_of(scene, bands_nm, shape=SHAPE):
    """(band, 128, 128) reflectance, as the locator cuts it."""
    frames = np.stack([scene.reflectance(nm, 0, shape) for nm in bands_nm])
    return extract(ArrayCube(frames, np.array(bands_nm))).rois


def code_distances(probes, gallery):
    model = make_matcher("code").fit(np.array(gallery))
    return model.distances(model.encode(np.array(probes)), model.encode(np.array(gallery)))


def corner_errors_px(extraction, scene, cube, times_s):
    """For each band, how far its worst corner was cut from the skin that it held in the located band."""
    moments = zip(cube.wavelengths_nm, times_s, strict=True)
    gaps = np.array([scene.gaps_px(nm, time_s, cube.shape[1:]) @ [1, 1j] for nm, time_s in moments])
    corners = np.array([place.corners @ [1, 1j] for place in extraction.placements])
    on_hand = (corners - gaps[:, :1]) / np.diff(gaps)
    return np.abs((on_hand - on_hand[extraction.located_band]) * np.diff(gaps)).max(axis=1)
