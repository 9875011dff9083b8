"""Copies of a palm in any shape, laid over another person's ROI, and wet materials of many recipes."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls

from palmlab_simulators.hand.absorption import absorption_per_cm
from palmlab_simulators.hand.fakes import WET, ingredients
from palmlab_simulators.hand.roi_cube import roi_cube
from tests.scene.measured import NM

LIVE_NM = np.array([580.0, 700, 880, 960, 1040])
_Y, _X = np.mgrid[:128, :128] - 63.5


def palm(person, bands_nm, placement=9):
    cube = roi_cube(person, "left", 2, placement, bands_nm)
    return np.stack([cube.corrected(band) for band in range(len(bands_nm))])


def shapes(victim, rng):
    """Maps by name, whose lowest values a copy covers first."""
    grey, noise = victim[0], rng.normal(size=(128, 128))
    ties = 1e-3 * rng.random((128, 128))
    return {
        "disc": np.hypot(_X, _Y),
        "frame": -np.maximum(abs(_X), abs(_Y)),
        "one side": _X + 0.3 * _Y,
        **{f"strips of {px} px": _Y % px + ties for px in (2, 4, 8, 32)},
        **{f"dots of {px} px": np.hypot(_X % px - px / 2, _Y % px - px / 2) + ties for px in (3, 6, 16)},
        **{f"blots of {px} px": cv2.GaussianBlur(noise, (0, 0), px) for px in (0.3, 2, 8)},
        "its lines": cv2.GaussianBlur(grey, (0, 0), 1) / cv2.GaussianBlur(grey, (0, 0), 6),
    }


def covered(wearer, victim, spectrum, order, share, *, contrast=1.0, blur_px=0.0, seed=0):
    """The wearer's ROI under `share` of a copy with this spectrum, which carries the victim's texture."""
    texture = cv2.GaussianBlur(victim[0] + victim[len(victim) // 2], (0, 0), 0.7)
    copy = spectrum[:, None, None] * (texture / texture.mean()) ** contrast
    copy = copy + np.sqrt(copy) * np.random.default_rng(seed).normal(0, 0.005, copy.shape)  # Shot noise.
    cover = (order <= np.quantile(order, share)).astype(np.float32)
    cover = cv2.GaussianBlur(cover, (0, 0), blur_px) if blur_px else cover
    return (cover * copy + (1 - cover) * wearer).astype(np.float32)


def four_point_colour(skin):
    """A dry print's spectrum: skin's colour to the eye, and level in the infrared."""
    points_nm = [450, 540, 620, 700]
    return np.interp(NM, points_nm, np.interp(points_nm, NM, skin))


def wet_copies(skins, materials):
    """Modelled spectra by recipe. Water's absorption is measured, and so are `skins` and `materials`."""
    water = absorption_per_cm(NM).water

    def soaked(spectra):
        paths_cm = np.resize([0.22, 0.35, 0.6], len(spectra))
        return np.array(spectra) * np.exp(-paths_cm[:, None] * water)

    def mixed(absorbances):
        return np.array([np.exp(-absorbances @ nnls(absorbances, -np.log(skin))[0]) for skin in skins])

    def level_from(spectra, nm):
        return [np.interp(np.minimum(NM, nm), NM, spectrum) for spectrum in spectra]

    return {
        **{kind: mixed(ingredients(kind, NM.astype(float))) for kind in WET},
        "a soaked print": soaked([four_point_colour(skin) for skin in skins]),
        "soaked measured materials": soaked(np.repeat(materials, 3, axis=0)),
        "skin's colour blurred by 30 nm": soaked(
            level_from(gaussian_filter1d(skins, 3, mode="nearest"), 750)
        ),
        "skin's exact colour": soaked(level_from(skins, 720)),
    }
