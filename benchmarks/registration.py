"""How well bands are registered, and movement is seen in time: python -m benchmarks.registration [SEED]

Every cube is a full-size sweep of the simulated rig, whose true geometry is known. The gaps are given in
the locating band, since `palm_finding` measures how well they are found.
"""

import sys
import time

import numpy as np

from benchmarks.measure import duration
from palmlab.core.labels import HANDS
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE
from palmlab.recognition.roi.extract import extract
from palmlab.recognition.roi.find import locating_bands
from palmlab.recognition.roi.movement import MOST_MOVEMENT, MovementWatch
from palmlab.recognition.roi.placement import Placement
from palmlab_simulators.hand.panel import FIELD_MM, SKIN_GREY, USUAL_PANEL, Panel
from palmlab_simulators.hand.scene import HandScene, Spoil
from tests.calibration.rigs import CalibratedRig
from tests.scene.capture import corner_errors_px

PANELS = (USUAL_PANEL, SKIN_GREY, Panel("to the gaps", 0.5))
PLANS = {PAPER_BANDS_NM: 18, (700, 960): 18, (450, 580, 760, 1100): 18}
JERKS = ((0, 0), (2, 0.5), (7, 2))  # The most pixels and degrees.


class Timed:
    """A scene that notes when it was drawn in each band."""

    def __init__(self, scene):
        self.scene, self.times_s = scene, []

    def reflectance(self, wavelength_nm, time_s, shape):
        self.times_s.append((wavelength_nm, time_s))
        return self.scene.reflectance(wavelength_nm, time_s, shape)

    def time_s(self, band_nm):
        return min(self.times_s[::-1], key=lambda drawn: abs(drawn[0] - band_nm))[1]


def main(seed):
    random = np.random.default_rng(seed)
    frames_s, alarms = [], []
    rig = CalibratedRig(PAPER_FRAME_SHAPE, panel=None, seed=seed)
    for bands_nm, cubes in PLANS.items():
        worst_mm = []
        for trial in range(cubes):
            move_px, turn_deg = random.uniform(-1, 1, 2) * JERKS[trial % 3]
            at_s = 0.1 * (random.integers(1, len(bands_nm)) + 1)
            spoil = Spoil(move_px, at_s, offset_px=random.uniform(-100, 100), turn_deg=turn_deg)
            hand = f"V{random.integers(10**9)}", HANDS[trial % 2], 1, 1
            timed = Timed(HandScene(*hand, spoil=spoil, panel=PANELS[trial // 3 % 3]))
            cube = rig.capture(timed, bands_nm)
            located_nm = bands_nm[locating_bands(cube)[0]]
            gaps = timed.scene.gaps_px(located_nm, timed.time_s(located_nm), PAPER_FRAME_SHAPE)
            found = extract(cube, Placement(*map(tuple, gaps)))
            errors_px = corner_errors_px(found, timed.scene, cube, map(timed.time_s, bands_nm))
            worst_mm.append(errors_px.max() * FIELD_MM / min(PAPER_FRAME_SHAPE))
            if len(bands_nm) > 10:
                watch, start_s = MovementWatch(found.placements[0], cube.references), time.process_time()
                alarm = [watch.moved_too_far(cube.band(band), band) for band in range(len(bands_nm))]
                frames_s.append((time.process_time() - start_s) / len(alarm))
                alarms.append((found.moved_px / (MOST_MOVEMENT * found.placement.span_px), alarm))
        print(
            f"{cubes} simulated cubes of {len(bands_nm)} bands. The worst corner of each: "
            f"median {np.median(worst_mm):.3f} mm, at most {max(worst_mm):.3f} mm (target: 0.15 mm)"
        )
    passed = [any(alarm) for moved, alarm in alarms if moved.max() <= 1]
    late = [
        np.argmax([*alarm, True]) - np.argmax(moved > 1.1) for moved, alarm in alarms if moved.max() > 1.1
    ]
    print(
        f"The watch took {duration(np.median(frames_s))} a frame. It stopped {sum(passed)} of {len(passed)} "
        f"sweeps that were still enough, and {len(late)} that were not within {max(late)} frames."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2027)
