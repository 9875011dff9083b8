"""How often the ROI is right among clutter: python -m benchmarks.palm_finding [SEED [PANELS]]

Each panel is drawn at random and calibrated on the simulated rig, and then takes some people's hands.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice, product

import numpy as np

from palmlab.core.cube import ArrayCube
from palmlab.core.errors import RoiError
from palmlab.core.labels import HANDS
from palmlab.recognition.roi.find import find_palm
from palmlab_simulators.hand.panel import Panel
from palmlab_simulators.hand.scene import HandScene, Spoil
from tests.calibration.rigs import CalibratedRig

BANDS_NM = (550, 660, 700, 760, 960, 970)  # With those that are read of a whole sweep.
PLANS = {"all bands": BANDS_NM, "700 and 960 nm": (700, 960), "760 nm": (760,)}
SCENES = ("pads up to the gaps", "rings", "textured skin-grey ground", "all three", "fingers touching")
SHAPES = ((501, 502), (501, 502), (501, 502), (1002, 1004))
HANDS_A_PANEL = 10
MISPLACED_SPANS = 0.1


def draw_scene(name, random):
    panel, cluttered = Panel(seed=int(random.integers(10**9))), name == "all three"
    if cluttered or name == "pads up to the gaps":
        pads = random.choice(["pegs", "to the gaps"])
        panel = replace(panel, pads=str(pads), pad_reflectance=random.uniform(0.15, 0.8))
    if cluttered or name == "textured skin-grey ground":
        grey, texture, tint = random.uniform((0.3, 0.05, -0.3), (0.6, 0.3, 0.3))
        panel = replace(panel, ground_reflectance=grey, texture=texture, tint=tint)
    return panel, Spoil(rings=cluttered or name == "rings", fingers_touching=name == "fingers touching")


def captures(seed, panels):
    """Yield each scene's name, a cube of it, and its true gaps in each band."""
    random = np.random.default_rng(seed)
    rigs = {shape: CalibratedRig(shape, BANDS_NM, None, frames=4, seed=seed) for shape in set(SHAPES)}
    for number in range(panels):
        shape = SHAPES[number % len(SHAPES)]
        for name in SCENES:
            panel, spoil = draw_scene(name, random)
            rigs[shape].finish_with(panel)
            for hand in range(HANDS_A_PANEL):
                label = f"V{seed}-{number}-{hand}-{name}", HANDS[hand % 2], 1, 1
                scene = HandScene(*label, spoil=spoil, panel=panel)
                yield name, rigs[shape].capture(scene), [scene.gaps_px(nm, 0, shape) for nm in BANDS_NM]


def outcome(cube, gaps, bands_nm, with_panel):
    bands = [BANDS_NM.index(nm) for nm in bands_nm]
    references = cube.references.select(bands)
    references = references if with_panel else replace(references, panel=None)
    try:
        found, band = find_palm(ArrayCube(cube.array()[bands], bands_nm, cube.info, references=references))
    except RoiError:
        return "no ROI"
    right = found.apart(found.with_gaps(gaps[bands[band]])) <= MISPLACED_SPANS
    return ("right" if right else "wrong") + (", flagged" if found.doubt else "")


def main(seed=2027, panels=16):
    counts = defaultdict(Counter)
    for index, (name, cube, gaps) in enumerate(captures(seed, panels)):
        # A panel's first hand is also found with less evidence.
        for plan, with_panel in islice(product(PLANS, (True, False)), 1 if index % HANDS_A_PANEL else None):
            key = f"{plan}, {'with' if with_panel else 'without'} the empty panel"
            counts[key, name][outcome(cube, gaps, PLANS[plan], with_panel)] += 1
    print("Simulated cubes. Targets: 99 % right, and at most 0.2 % wrong with no flag.")
    for (key, name), count in sorted(counts.items()):
        print(f"{key}; {name}: {dict(sorted(count.items()))}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
