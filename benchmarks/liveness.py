"""APCER and BPCER of the check for fakes, on measured spectra and on simulated hands.

python -m benchmarks.liveness [FOLDER with skin_reflectance.csv and material_reflectance.csv]
"""

import sys
from pathlib import Path

import numpy as np

from palmlab.recognition.liveness import LIVENESS_BANDS_NM, check_liveness
from palmlab.recognition.water import water_dip
from palmlab_simulators.hand.fakes import FAKES
from palmlab_simulators.hand.scene import HandScene
from tests.scene.capture import rois_of
from tests.scene.measured import NM, at, darkened, people_by_tone, read_spectra, with_noise

BANDS_NM = at(NM, LIVENESS_BANDS_NM)


def report(what, attacks, real_hands):
    """Both are spectra in the check's default bands."""
    # "Not checked" refuses nobody, so it counts against the check when it meets an attack.
    apcer = np.mean([check_liveness(BANDS_NM, spectrum).verdict != "spoof" for spectrum in attacks])
    bpcer = np.mean([check_liveness(BANDS_NM, spectrum).verdict == "spoof" for spectrum in real_hands])
    highest = max(water_dip(BANDS_NM, spectrum) for spectrum in attacks)
    lowest = min(water_dip(BANDS_NM, spectrum) for spectrum in real_hands)
    print(
        f"{what}: APCER {apcer:.2%} of {len(attacks):,}, BPCER {bpcer:.2%} of {len(real_hands):,}; "
        f"dip at most {highest:.2f} in attacks, at least {lowest:.2f} in skin"
    )


def measured(folder):
    skin, materials = (read_spectra(folder / f"{name}_reflectance.csv") for name in ("skin", "material"))
    for melanin in (0, 10):
        for noise, repeats in ((0, 1), (0.005, 100), (0.01, 100)):
            groups = (with_noise(spectra, noise, repeats) for spectra in (materials, darkened(skin, melanin)))
            what = f"Measured, melanin depth +{melanin}, {noise:.1%} error in each band"
            report(what, *(at(group, BANDS_NM) for group in groups))


def simulated():
    spectra = {material: [] for material in ("skin", *FAKES)}
    for person in people_by_tone(50):
        for material, found in spectra.items():
            scene = HandScene(person, "left", 1, 1, material=material)
            found.append(rois_of(scene, BANDS_NM).mean(axis=(1, 2)))
    for fake in FAKES:
        report(f"Simulated {fake}", spectra[fake], spectra["skin"])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2] / "shared/optics"
    if folder.is_dir():
        measured(folder)
    else:
        print(f"Skipping the measured spectra: {folder} is absent.")
    simulated()
