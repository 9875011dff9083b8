"""Spectra that others measured, and what the tests and benchmarks do to them."""

from itertools import product

import numpy as np

from palmlab.core.plan import PAPER_BANDS_NM
from palmlab_simulators.hand.chance import generator
from palmlab_simulators.hand.optics import Tissue
from palmlab_simulators.hand.roi_cube import roi_cube

NM = np.array(PAPER_BANDS_NM)
# The corners and the middle of every choice of three bands that the check for fakes accepts.
TRIPLES_NM = list(product((800, 880, 910), (960, 970, 990), (1030, 1040, 1100)))


def read_spectra(path):
    """(spectrum, band), with gaps in the data interpolated."""
    columns = np.genfromtxt(path, delimiter=",", skip_header=1, encoding="utf-8").T[1:]
    return np.array(
        [np.interp(NM, NM[np.isfinite(column)], column[np.isfinite(column)]) for column in columns]
    )


def at(spectra, bands_nm):
    return spectra[..., np.searchsorted(NM, bands_nm)]


def darkened(spectra, optical_depth, surface=0.04):
    """Add melanin (its optical depth at 500 nm) under a surface whose own reflection stays."""
    return surface + (spectra - surface) * np.exp(-optical_depth * (NM / 500) ** -3.33)


def with_noise(spectra, share, repeats, seed=0):
    """Copies with an independent relative error in each band."""
    copies = np.tile(spectra, (repeats, 1))
    return copies * np.random.default_rng(seed).normal(1, share, copies.shape)


def mean_spectrum(cube):
    return np.array([cube.corrected(band).mean() for band in range(cube.shape[0])])


def simulated_spectra(people):
    return np.array([mean_spectrum(roi_cube(person, "left", 1, 1, NM)) for person in people])


def people_by_tone(count, among=400, prefix="s"):
    """Simulated people, evenly from the lightest to the darkest."""
    people = [f"{prefix}{index}" for index in range(among)]
    people.sort(key=lambda person: Tissue.draw(generator(person, "tissue")).melanin)
    return [people[index] for index in np.linspace(0, among - 1, count).astype(int)]


def share_within(spectra, measured):
    """For each spectrum, the share of its bands that lie within the range of the measured ones."""
    return ((spectra >= measured.min(axis=0)) & (spectra <= measured.max(axis=0))).mean(axis=-1)
