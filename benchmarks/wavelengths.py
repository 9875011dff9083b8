"""How well skin tells a wrong wavelength axis: python -m benchmarks.wavelengths SPECTRA.csv [SEED]

SPECTRA.csv has a column of wavelengths (420 to 1100 nm in steps of 10), then one for each person. Each
person is judged by a model that was fitted to other people.
"""

import sys
from pathlib import Path

import numpy as np

from palmlab.recognition.wavelengths import estimate_shift
from tests.scene.measured import NM, darkened, read_spectra
from tests.scene.skin_fitting import fitted_prior

FOLDS, SHIFTS = 5, 20
BAND_SETS = {
    "69 bands": NM,
    "420-720 nm": NM[:31],
    "750-1100 nm": NM[33:],
    "every 40 nm": NM[::4],
    "6 bands": np.array([580.0, 700, 760, 880, 960, 1040]),
}


def held_out(spectra, bands_nm, melanin, random, shifts=SHIFTS):
    """Yields the true shift and the estimate: none for each person, then some of 15 to 40 nm either way."""
    for fold in range(FOLDS):
        unseen = np.arange(len(spectra)) % FOLDS == fold
        prior = fitted_prior(spectra[~unseen])
        for spectrum in darkened(spectra[unseen], melanin):
            wrong_nm = random.uniform(15, 40, shifts // 2) * random.choice([-1, 1], shifts // 2)
            for shift_nm in [*np.zeros(shifts // 2), *wrong_nm]:
                # Nothing was measured past the ends, so a shifted sweep leaves out its outer 40 nm.
                stated_nm = bands_nm[np.abs(bands_nm - 760) <= 300] if shift_nm else bands_nm
                seen = np.interp(stated_nm + shift_nm, NM, spectrum)
                yield shift_nm, estimate_shift(stated_nm, seen * random.normal(1, 0.003, len(seen)), prior)


def main(path, seed=2027):
    spectra, random = read_spectra(path), np.random.default_rng(seed)
    print("Bands, added melanin: told; error's 95th percentile and largest; sound accused; wrong caught")
    for name, bands_nm in BAND_SETS.items():
        for melanin in (0, 3, 6):
            trials = list(held_out(spectra, bands_nm, melanin, random))
            errors = [abs(s.error_nm - true) for true, s in trials if s and s.error_nm is not None]
            sound, wrong = (
                [bool(s and s.wrong) for true, s in trials if bool(true) == side] for side in (0, 1)
            )
            sizes = f"{np.percentile(errors, 95):.1f} nm, {max(errors):.1f} nm" if errors else "-"
            print(
                f"{name}, {melanin}: {len(errors) / len(trials):.1%}; {sizes}; "
                f"{sum(sound)} of {len(sound)}; {sum(wrong)} of {len(wrong)}"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
