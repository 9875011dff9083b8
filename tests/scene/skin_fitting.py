"""Fits the models of skin, to all of the measured people or to some."""

from dataclasses import replace

import numpy as np

from palmlab.recognition.skin_model import BODY_COMPONENTS, MELANIN_POWER, SURFACE_REFLECTANCE, SkinModel
from palmlab_simulators.hand.optics import Tissue, skin_spectrum
from tests.scene.measured import NM

PRIOR_COMPONENTS = 5


def modelled_palms(count, seed):
    """Spectra of hands from cold and pale to flushed, which measured forearms do not span."""
    rng, spectra = np.random.default_rng(seed), []
    for _ in range(count):
        tissue = Tissue.draw(rng)
        blood, water = tissue.blood * 2 ** rng.uniform(-1, 1.6), tissue.water * 2 ** rng.uniform(-0.4, 0.6)
        varied = replace(tissue, blood=blood, water=water, oxygenation=rng.uniform(0.3, 0.95))
        spectra.append(skin_spectrum(varied, NM))
    return np.array(spectra)


def fitted_model(measured):
    """Brightness and melanin are parameters of their own, so the components leave them out."""
    logs = np.log(np.vstack([measured, modelled_palms(25, seed=0)]) - SURFACE_REFLECTANCE)
    known = np.column_stack([np.ones(len(NM)), (NM / 500) ** MELANIN_POWER])
    rest = logs - logs.mean(axis=0)
    rest -= rest @ np.linalg.pinv(known).T @ known.T
    return _model(logs, rest, BODY_COMPONENTS)


def fitted_prior(measured):
    """Nothing modelled goes in, so that simulated hands are a fair test of it."""
    logs = np.log(measured)
    return _model(logs, logs - logs.mean(axis=0), PRIOR_COMPONENTS)


def _model(logs, variations, count):
    _, sizes, shapes = np.linalg.svd(variations, full_matrices=False)
    components = shapes[:count] * sizes[:count, None] / np.sqrt(len(logs))
    return SkinModel(NM.astype(float), np.vstack([logs.mean(axis=0), components]))
