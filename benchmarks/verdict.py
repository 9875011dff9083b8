"""How often the verdict is right on simulated captures: python -m benchmarks.verdict [SEED]

Every capture goes through the drivers and the simulated rig. Each seed draws other people and faults.
"""

import sys
import time
from collections import Counter, defaultdict

import numpy as np
from scipy.stats import beta

from benchmarks.measure import duration, median_s
from palmlab.core.labels import HANDS
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE
from palmlab.recognition.quality import assess, inspect_frame
from palmlab_simulators.hand.scene import HandScene, Spoil
from tests.calibration.rigs import CalibratedRig

SETTLING_S = 0.1
# The fault, and the words by which the verdict should name it.
FAULTS = {
    "moved": "moved",
    "blurred": "blurred",
    "saturated": "saturated",
    "dark": "too dark",
    "wrong hand": "looks like",
    "fingers closed": "Spread",
    "out of view": "view",
    "absent": "No hand",
}
# For each frame: the bands, and how many good captures to take. As many again are spoiled.
TRIALS = {
    PAPER_FRAME_SHAPE: {PAPER_BANDS_NM: 48, (700, 960): 80, (760,): 40},
    (400, 400): {PAPER_BANDS_NM: 80, (700, 960): 80, (450, 580, 1100): 80},
    (256, 256): {PAPER_BANDS_NM: 80, (700, 960): 80, (550,): 40},
}


def draw_spoil(fault, plan, random):
    """Good captures are imperfect too. Sizes are in pixels of a full frame."""

    def between(least, most):
        return float(np.exp(random.uniform(np.log(least), np.log(most))))

    bands = len(plan)
    first_ends_s = SETTLING_S + plan[0].exposure_s
    usual = {
        "move_px": random.uniform(0, 2),
        "move_at_s": first_ends_s + random.uniform() * SETTLING_S * max(bands - 1.5, 0),
        "blur_px": random.uniform(0, 1.5),
        "brightness": random.uniform(0.9, 1.1),
        "offset_px": random.uniform(-150, 150),
        "pads": random.random() < 0.3,
    }
    # Skin tones differ fourfold in the green, so with no infrared band a fault must be that much larger.
    margin = 1 if plan[-1].wavelength_nm > 700 else 4
    faulty = {
        "moved": {"move_px": between(7, 150)},
        "blurred": {"blur_px": between(4.5, 16)},
        "saturated": {"brightness": between(4, 8) * margin},
        "dark": {"brightness": between(0.01, 0.2) / margin},
        "fingers closed": {"fingers_closed": True},
        "out of view": {"offset_px": random.choice([-1, 1]) * between(480, 650)},
        "absent": {"absent": True},
    }
    return Spoil(**usual | faulty.get(fault, {}))


def show_errors(what, errors, trials):
    bound = beta.ppf(0.95, errors + 1, trials - errors)
    print(f"{what}: {errors} of {trials} ({errors / trials:.2%}, 95 % bound {bound:.2%}; target: at most 1%)")


def main(seed):
    random = np.random.default_rng(seed)
    counts, assess_s = defaultdict(Counter), []
    for shape, trials in TRIALS.items():
        rig = CalibratedRig(shape, seed=seed)
        for bands_nm, good in trials.items():
            faults = [fault for fault in FAULTS if fault != "moved" or len(bands_nm) > 1]
            for fault in ["good"] * good + (faults * good)[:good]:
                hand, other = random.permutation(HANDS).tolist()
                spoil = draw_spoil(fault, rig.calibration.plan(bands_nm), random)
                subject = f"V{random.integers(10**9)}"
                cube = rig.capture(HandScene(subject, hand, 1, 1, spoil=spoil), bands_nm)
                start_s = time.perf_counter()
                verdict = " ".join(assess(cube, other if fault == "wrong hand" else hand).problems)
                if cube.shape == (len(PAPER_BANDS_NM), *PAPER_FRAME_SHAPE):
                    assess_s.append(time.perf_counter() - start_s)
                named = fault in FAULTS and FAULTS[fault] in verdict
                counts[fault].update(trials=1, refused=int(bool(verdict)), named=int(named))
                if bool(verdict) == (fault == "good"):
                    print(f"Wrong: {fault}, {subject} {hand}, {cube.shape}, {spoil}: {verdict or 'pass'}")
        frame = rig.capture(HandScene("V0", "left", 1, 1), (760,)).band(0)
        preview_s = median_s(lambda frame=frame: inspect_frame(frame, 4095, "left"), 21)
        print(f"Inspecting a {shape[1]}x{shape[0]} preview frame: {duration(preview_s)}")
    print(f"Assessing a whole cube: {duration(np.median(assess_s))}, at most {duration(max(assess_s))}")
    good = counts.pop("good")
    for fault, count in counts.items():
        print(f"  {fault}: {count['refused']} of {count['trials']} caught, {count['named']} for that reason")
    spoiled = sum(counts.values(), Counter())
    show_errors(
        "Simulated spoiled captures passed", spoiled["trials"] - spoiled["refused"], spoiled["trials"]
    )
    show_errors("Simulated good captures refused", good["refused"], good["trials"])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2027)
