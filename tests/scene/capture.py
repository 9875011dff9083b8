"""Whole frames of a scene, with no devices between."""

from dataclasses import replace

import numpy as np

from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.low_rank import LowRankStack
from palmlab.core.references import References
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.roi.extract import extract
from palmlab.recognition.roi.resample import binned
from palmlab_simulators.hand.scene import empty_panel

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


def exposed(scene, bands_nm, panel=None, shape=SHAPE, light=1):
    """A noisy, calibrated cube, one band a second, with the empty `panel` as a reference if one is given."""
    signal = light * 3000 * np.stack([scene.reflectance(nm, s, shape) for s, nm in enumerate(bands_nm)])
    noise = np.random.default_rng(0).standard_normal(signal.shape, np.float32) * (2 + signal**0.5 / 3)
    dark, white = (np.full((len(bands_nm), 2, 2), level, np.float32) for level in (64, 3064))
    references = References(dark, white, shape[0] // 2, np.empty((0, 2), int))
    if panel:
        empty = [binned(empty_panel(panel).reflectance(nm, 0, shape), 2) for nm in bands_nm]
        stack = LowRankStack(np.eye(len(bands_nm)) / 1e4, np.rint(np.array(empty) * 1e4).astype(np.int16), 2)
        references = replace(references, panel=stack)
    counts = np.clip(64.5 + signal + noise, 0, 4095).astype(np.uint16)
    return ArrayCube(counts, np.array(bands_nm), CubeInfo(full_scale_counts=4095), references=references)
