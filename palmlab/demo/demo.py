"""A small simulated study, through the same workflows as a real one."""

import random
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from palmlab.core.bands import describe_bands
from palmlab.core.labels import HANDS
from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.station.calibrate import calibrate
from palmlab.station.capture import capture
from palmlab.station.identify import recognise_live
from palmlab.station.station import Station
from palmlab.study.rig_file import create_study
from palmlab.study.settings import change_settings
from palmlab.study.volunteers import enrol
from palmlab_simulators.hand.scene import Material

_VISITS = {"DEMO-1": (1, 2), "DEMO-2": (1, 2), "DEMO-3": (1,)}  # One is left for the window.
_SAMPLES = 2
_CONSENT = "demo"
_RIG = """\
# SIMULATED: the default simulated rig, with a smaller sensor and fewer bands.
[filter]
driver = "d30x0"
port = "simulated"

[camera]
driver = "sensicam"
simulated = true

[sweep]
bands_nm = [460, 500, 540, 580, 620, 660, 700, 760, 820, 880, 920, 960, 970, 1040]

[simulator]
sensor_shape = [501, 502]
"""


@dataclass(frozen=True)
class Demo:
    study: Path
    correct: int
    trials: int


def run_demo(folder: Path | None, monitor: Monitor, tell: Callable[[str], None]) -> Demo:
    """Calibrate, enrol and capture; then identify each palm, a stranger and a printed copy."""
    with tempfile.TemporaryDirectory() as temporary:
        rig_file = Path(temporary, "rig.toml")
        rig_file.write_text(_RIG, "utf-8")
        study = create_study(folder or Path(tempfile.mkdtemp(prefix="palmlab-demo-")), rig_file)
    change_settings(study, samples_per_hand=_SAMPLES, consent_version=_CONSENT)
    operator = SimulatedOperator(poses=random.Random(0))
    with Station(study, real_time=False) as station:
        station.keeper.analyst()  # It compiles during the calibration.
        calibration = calibrate(station, operator, monitor)
        assert calibration
        tell(f"Calibrated the simulated rig for {describe_bands(calibration.wavelengths_nm)}.")
        for subject, sessions in _VISITS.items():
            enrol(study, subject, _CONSENT)
            visits = product(sessions, HANDS, range(_SAMPLES))
            captures = [capture(station, operator, subject, hand, n, monitor) for n, hand, _ in visits]
            passed = sum(taken.record().usable for taken in captures)
            tell(f"Enrolled {subject}, and took {len(captures)} cubes, of which {passed} passed.")

        skin: Material = "skin"
        trials = [(subject, hand, skin, ("match", subject, hand)) for subject in _VISITS for hand in HANDS]
        correct = 0
        for subject, hand, material, expected in [
            *trials,
            ("stranger", HANDS[0], skin, ("unknown", None, None)),
            ("DEMO-1", HANDS[0], "print", ("spoof", None, None)),
        ]:
            shown = replace(operator, subject=subject, hand=hand, material=material)
            answer = recognise_live(station, shown, monitor)
            correct += (answer.decision, answer.subject, answer.hand) == expected
            tell(f"Shown {subject}, {hand} hand ({material}). {answer.headline}.")
    return Demo(study.folder, correct, len(trials) + 2)
