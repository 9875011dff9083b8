"""Error rates of the check for fakes, on measured spectra and on simulated hands.

python -m benchmarks.liveness [spectra] [hands] [copies] [live] [--optics FOLDER]

The folder holds skin_reflectance.csv and material_reflectance.csv.
"""

import argparse
import tempfile
from collections import Counter
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from palmlab.analysis.answers import Claim, checked_rate
from palmlab.analysis.galleries import load_galleries
from palmlab.analysis.identification import compare, recognise
from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.monitor import Monitor
from palmlab.demo.synthetic_study import simulate_study
from palmlab.recognition import skin_model
from palmlab.recognition.enrolled_skin import Bands, held_to_enrolled
from palmlab.recognition.liveness import LIVENESS_BANDS_NM, check_liveness
from palmlab.recognition.living_skin import find_living_skin
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab_simulators.hand.fakes import WET, appearance
from palmlab_simulators.hand.placement import usual_tissue
from palmlab_simulators.hand.roi_cube import roi_cube
from tests.scene.copies import LIVE_NM, covered, four_point_colour, palm, shapes, wet_copies
from tests.scene.measured import NM, at, darkened, mean_spectrum, people_by_tone, read_spectra, with_noise
from tests.scene.skin_fitting import fitted_model

BAND_SETS = {"3 bands": np.array(LIVENESS_BANDS_NM), "5 bands": LIVE_NM, "69 bands": NM.astype(float)}
SHARES = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1)
BRIGHTNESSES = (0.02, 0.1, 0.3, 0.5, 0.7, 1, 1, 1, 1.4)
FINE_MESHES = ("strips of 2 px", "strips of 4 px", "dots of 3 px", "blots of 0.3 px")


def passes(spectra, bands_nm):
    return sum(check_liveness(bands_nm, spectrum).verdict == "live" for spectrum in at(spectra, bands_nm))


def show(what, counts, total):
    print(f"{what}: " + ", ".join(f"{name} {count:,} of {total:,}" for name, count in counts.items()))


def spectra(skin, materials):
    """The folds are tenths by tone, so the darkest five are judged by a model that has seen none so dark."""
    folds = np.array_split(np.argsort(at(skin, 650)), 10)
    models = [fitted_model(np.delete(skin, fold, axis=0)) for fold in folds]
    for melanin, error, repeats in [(0, 0, 1), (0, 0.01, 10), (3, 0.01, 5), (10, 0.01, 5), (0, 0.02, 5)]:
        counts = Counter()
        for seed, (fold, model) in enumerate(zip(folds, models, strict=True)):
            trials = with_noise(darkened(skin[fold], melanin), error, repeats, seed)
            with patch.object(skin_model, "skin_model", return_value=model):
                counts.update({name: passes(trials, nm) for name, nm in BAND_SETS.items()})
        show(f"Live: skin held out, melanin +{melanin}, {error:.0%} error", counts, repeats * len(skin))
    attacks = {"measured dry materials": materials, **wet_copies(skin, materials[:10])}
    for what, clean in attacks.items():
        for error in (0, 0.01):
            counts = {name: passes(with_noise(clean, error, 1), nm) for name, nm in BAND_SETS.items()}
            show(f"Let in: {what}, {error:.0%} error", counts, len(clean))


def hands(_skin, _materials, count=400):
    counts, most = Counter(), 0.0
    for person in people_by_tone(count, among=2 * count):
        rois = palm(person, NM)
        for name, nm in BAND_SETS.items():
            found = find_living_skin(nm, rois[np.searchsorted(NM, nm)])
            counts[name] += found.liveness.verdict == "live"
            most = max(most, found.covered)
    show(f"Live: simulated hands of every tone (at most {most:.1%} left out)", counts, count)


def copies(skin, materials, count=1000):
    """Copies of random shape, share, material, darkness and contrast, and their victims' own hands."""
    rng, counts = np.random.default_rng(2), {}
    with tempfile.TemporaryDirectory() as folder:
        study = simulate_study(
            Path(folder, "study"), 16, 2, 3, Monitor(), cropped=True, bands_nm=list(LIVE_NM)
        )
        load = cache(partial(load_galleries, study, monitor=Monitor()))
        victims = [(one.subject, palm(one.subject, LIVE_NM)) for one in study.registry.volunteers()]
        victims = [(Claim(subject, "left"), rois, shapes(rois, rng)) for subject, rois in victims]
        wearers = [palm(person, LIVE_NM) for person in people_by_tone(8)]
        inks = [at(np.array([four_point_colour(one) for one in skin]), LIVE_NM), at(materials, LIVE_NM)]
        for error in (0, 0.005, 0.01):
            named = 0
            for claim, victim, _ in victims * 25:
                rois = victim * np.float32(1 + error * rng.standard_normal((len(LIVE_NM), 1, 1)))
                cube = ArrayCube(rois, LIVE_NM, CubeInfo(cropped=True, values="reflectance"))
                named += recognise(study, cube, claim, None, load).decision == "match"
            show(f"The victims' own hands, {error:.1%} error", {"match": named}, 25 * len(victims))
        for _ in range(count):
            claim, victim, orders = victims[rng.integers(len(victims))]
            shape, blur_px = rng.choice(list(orders)), rng.choice([0, 0.7, 1.2])
            spectrum = rng.choice(inks[rng.integers(2)]) * rng.choice(BRIGHTNESSES)
            wearer, share, contrast = rng.choice(wearers), rng.choice(SHARES), rng.choice([1, 2, 4])
            rois = covered(wearer, victim, spectrum, orders[shape], share, contrast=contrast, blur_px=blur_px)
            cube = ArrayCube(rois, LIVE_NM, CubeInfo(cropped=True, values="reflectance"))
            kind = (
                "meshes that the lens blends with the skin" if blur_px and shape in FINE_MESHES else "copies"
            )
            tally = counts.setdefault(kind, Counter())
            tally[recognise(study, cube, claim, None, load).decision] += 1
            own = {one.slot for one in study.registry.cubes(claim.subject) if one.hand == "left"}
            bands_nm, rate = tuple(LIVE_NM), checked_rate(None, claim)
            unchecked = compare(
                load(bands_nm), Views.cropped(rois[None]), bands_nm, rate, own.__contains__, verify=True
            )
            tally["would match with no check"] += unchecked.decision == "match"
            tally["all"] += 1
    for kind, tally in counts.items():
        total = tally.pop("all")
        show(f"Dry {kind}", {"match": 0, **tally}, total)


def live(skin, materials, count=200):
    """A live identification's two steps: five bands against the enrolled palm's, and after a doubt all."""

    def outcome(shown, enrolled):
        found = check_liveness(LIVE_NM, at(shown, LIVE_NM))
        if found.verdict == "live":
            now, then = (Bands(LIVE_NM, np.tile(at(one, LIVE_NM), (8, 8, 1)).T) for one in (shown, enrolled))
            found = held_to_enrolled(found, now, then, 0.2)
        if found.wants_more_bands:
            return "passes the full sweep" if check_liveness(NM, shown).verdict == "live" else "refused"
        return "passes at once" if found.verdict == "live" else "refused"

    def tally(what, shown, enrolled, error):
        trials = zip(with_noise(shown, error, 1, 1), with_noise(enrolled, error, 1, 2), strict=True)
        show(f"{what}, {error:.1%} error", Counter(outcome(*trial) for trial in trials), len(shown))

    people = people_by_tone(count, among=2 * count)
    first, second = (
        np.array([mean_spectrum(roi_cube(person, "left", visit, visit, NM)) for person in people])
        for visit in (1, 2)
    )
    for error in (0, 0.005, 0.01):
        tally("Simulated hands on a later visit", second, first, error)
    for error in (0, 0.01):
        for what, clean in wet_copies(skin, materials[:10]).items():
            if len(clean) == len(skin):
                tally(f"Copies of measured skin: {what}", clean, skin, error)
        for kind in WET:
            copies = np.array([appearance(kind, usual_tissue(person), NM).spectrum for person in people])
            tally(f"Copies of simulated hands: {kind}", copies, first, error)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (spectra, hands, copies, live)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--optics", type=Path, default=Path(__file__).parents[2] / "shared/optics")
    options = parser.parse_args()
    measured = [read_spectra(options.optics / f"{name}_reflectance.csv") for name in ("skin", "material")]
    for name in options.parts:
        parts[name](*measured)
