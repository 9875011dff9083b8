"""How fast the simulated hand is drawn, and how hard it is to recognise. Every figure is simulated.

python -m benchmarks.simulator [PALMS [POPULATION ...]]

With populations, it only compares how hard they are.
"""

import sys
from itertools import count, islice, product
from pathlib import Path

import numpy as np

from benchmarks.measure import compare, duration, median_s
from palmlab.core.labels import HANDS
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.protocol import Samples, folds
from palmlab_simulators.hand.population import subjects
from palmlab_simulators.hand.roi_cube import roi_cube
from palmlab_simulators.hand.scene import HandScene
from tests.bands.brute_force import band_table
from tests.scene.capture import code_distances, rois_of
from tests.scene.measured import people_by_tone, read_spectra, share_within, simulated_spectra

MEASURED_SKIN = Path(__file__).parents[2] / "shared/optics/skin_reflectance.csv"
BANDS_NM = (450, 550, 650, 750, 850, 950, 1050, 1100)
CUS = (0.85, 0.90, 0.95)
VISITS = list(product((1, 2), range(1, 8)))


def speed():
    people = (f"timed{index}" for index in count())
    first_s = median_s(lambda: HandScene(next(people), "left", 1, 1).reflectance(760, 0, PAPER_FRAME_SHAPE))
    scene = HandScene("timed", "left", 1, 1)
    further_s = median_s(lambda: scene.reflectance(760, 0, PAPER_FRAME_SHAPE), 51)
    print(f"First frame of a new hand: {duration(first_s)}; each further frame: {duration(further_s)}")

    def one_palm():
        person = next(people)
        for visit in VISITS:
            roi_cube(person, "left", *visit, PAPER_BANDS_NM)

    whole_s = median_s(
        lambda: rois_of(HandScene("timed", "left", 1, 1), PAPER_BANDS_NM, PAPER_FRAME_SHAPE), 3
    )
    compare("A 69-band ROI cube", median_s(one_palm) / len(VISITS), "cut from noiseless frames", whole_s)


def spectra(path):
    shares = share_within(simulated_spectra(people_by_tone(400)), read_spectra(path))
    print(
        f"Bands within the range of measured skin: {shares.mean():.1%}; "
        f"people with at least 90 % of theirs within it: {(shares >= 0.9).sum()} of {len(shares)}"
    )


def difficulty(palms, people):
    people = list(islice(people, palms))
    labels = [(palm, palm // 2, *visit) for palm in range(palms) for visit in VISITS]
    cubes = [roi_cube(people[person], HANDS[palm % 2], *visit, BANDS_NM) for palm, person, *visit in labels]
    samples = Samples(*np.array(labels).T)
    print(f"{palms} simulated palms. (2D)²PCA rank-1 at Cu {CUS}; code distances between visits:")
    for band, nm in enumerate(BANDS_NM):
        rois = np.array([cube.corrected(band) for cube in cubes])
        rank1 = np.mean([rank1_by_cu(rois, samples.palm, fold) for fold in folds(samples)], axis=0)
        distances = code_distances(rois[len(VISITS) // 2 :: len(VISITS)], rois[:: len(VISITS)])
        same, others = distances.diagonal(), distances[~np.eye(palms, dtype=bool)]
        print(
            f"{nm:5} nm: {', '.join(f'{share:6.1%}' for share in rank1)}; "
            f"same palm {same.mean():.3f} (at most {same.max():.3f}), "
            f"others {others.mean():.3f} ± {others.std():.3f} (at least {others.min():.3f})"
        )


def rank1_by_cu(rois, palm, fold):
    nearest = [band_table(make_matcher("2dpca", cu), rois, fold).argmin(axis=1) for cu in CUS]
    return (palm[fold.gallery][nearest] == palm[fold.probes]).mean(axis=1)


if __name__ == "__main__":
    palm_count = int(sys.argv[1]) if len(sys.argv) > 1 else 390
    for population in sys.argv[2:]:
        print(f"Population {population}:")
        difficulty(palm_count, subjects(population, seed=5104))
    if not sys.argv[2:]:
        speed()
        if MEASURED_SKIN.exists():
            spectra(MEASURED_SKIN)
        difficulty(palm_count, (f"S{person}" for person in count()))
