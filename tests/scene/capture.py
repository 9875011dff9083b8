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
