"""A hands-free visit on the full SIMULATED rig: `python -m benchmarks.visit [pace] [moving] [people]`."""

import statistics
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from random import Random

from PySide6.QtWidgets import QApplication

from benchmarks.window import calibrated_study, operating, stalls
from palmlab.core.errors import HandError
from palmlab.core.labels import HANDS
from palmlab.core.monitor import BandTaken, Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.gui.pages import capture as capture_page
from palmlab.station.capture import capture
from palmlab.station.precheck import look_before_sweep
from palmlab.station.station import Station
from palmlab.storage.spool import SpoolWriter
from palmlab.study.settings import change_settings
from palmlab.study.volunteers import enrol
from palmlab_simulators.hand.scene import Spoil
from tests.gui.operating import pause

TRIALS = 300


class Watching(SimulatedOperator):
    stops_early = True


def pace(study):
    """The simulated volunteer moves as soon as told, so their time is that of drawing the hand."""
    change_settings(study, samples_per_hand=4)
    sweeps, moving_s, frames_s, verdicts_s = [], [0.0], [], []

    def timed(*arguments):
        taken = capture(*arguments)
        taken.judged.add_done_callback(lambda _: verdicts_s.append(time.perf_counter() - frames_s[-1]))
        sweeps.append((time.perf_counter(), moving_s[0], taken.timing))
        return taken

    def timed_scene(*arguments):
        start_s = time.perf_counter()
        found = scene(*arguments)
        moving_s[0] += time.perf_counter() - start_s
        return found

    def timed_append(spool, frame):
        frames_s.append(time.perf_counter())
        append(spool, frame)

    append, SpoolWriter.append = SpoolWriter.append, timed_append
    scene, SimulatedOperator.scene, capture_page.capture = SimulatedOperator.scene, timed_scene, timed
    with operating(study.folder) as (operator, space):
        space.session.remember("volunteer/shown", "yes")
        space.volunteer.restore()
        operator.focus(operator.window)
        operator.enrol()
        operator.until(space.session.station.keeper.analyst().ready.done)
        with stalls("a visit of 8 cubes with both windows live"):
            operator.key("Space")
            while space.capture.armed:
                pause(0.5)
    SimulatedOperator.scene, capture_page.capture, SpoolWriter.append = scene, capture, append
    print(
        f"From the last frame to the verdict: median {statistics.median(verdicts_s):.2f} s, "
        f"worst {max(verdicts_s):.2f} s (target: 0.5 s). The slowest sweep took "
        f"{max(timing.sweep_s / timing.limit_s for *_, timing in sweeps):.3f} times its limit (target: 1.03)"
    )
    added_s = [b[0] - a[0] - (b[1] - a[1]) - b[2].limit_s for a, b in pairwise(sweeps)]
    print(
        f"Added to each sweep of {sweeps[0][2].limit_s:.1f} s: "
        f"median {statistics.median(added_s):.2f} s, worst {max(added_s):.2f} s"
    )


def moving(study):
    enrol(study, "M", "v1")
    late_s, chance = [], Random(0)
    with Station(study) as station:
        for _ in range(10):
            spoil, frames_s = Spoil(move_px=chance.uniform(8, 40), move_at_s=chance.uniform(1, 8)), []
            monitor = Monitor(
                on_event=lambda at, seen=frames_s: isinstance(at, BandTaken) and seen.append(at)
            )
            restart, started_s = station.rig.restart_scene, []
            station.rig.restart_scene = lambda restart=restart, at=started_s: (
                restart(),
                at.append(time.perf_counter()),
            )
            with suppress(HandError):
                capture(station, Watching(spoil=spoil, poses=chance), "M", "left", 1, monitor)
            late_s.append(time.perf_counter() - started_s[-1] - spoil.move_at_s)
            station.rig.restart_scene = restart
    print(
        f"A sweep ends after a jerk of 8-40 px: "
        f"median {statistics.median(late_s):.2f} s, worst {max(late_s):.2f} s"
    )


def people(study):
    """Each of 30 volunteers has one cube of each hand: the thinnest evidence that a visit has."""
    subjects, chance = [f"P{number}" for number in range(30)], Random(1)
    told = stopped = 0
    with Station(study, real_time=False) as station:
        operator = SimulatedOperator(poses=chance)
        for subject in subjects:
            enrol(study, subject, "v1")
            for hand in HANDS:
                while not capture(station, operator, subject, hand, 1, Monitor(), [700, 760]).record().usable:
                    pass
        cubes = len(study.registry.cubes())
        for trial in range(TRIALS):
            subject, other = chance.sample(subjects, 2)
            label = station.keeper.next_label(subject, chance.choice(HANDS), chance.choice([1, 2]))
            for shown in (subject, other if trial % 2 else f"stranger {trial}"):
                operator.place_hand(station, shown, label.hand, label.session)
                fault, _ = look_before_sweep(station, label, station.calibration, None, Monitor())
                told += shown != subject and "does not match" in fault
                stopped += shown == subject and bool(fault)
                if (shown == subject) == bool(fault):
                    print(trial, shown == subject, fault or "Not told.", flush=True)
        assert (len(study.registry.cubes()), study.spools()) == (cubes, [])
    print(
        f"Before the sweep, of {TRIALS} trials each: the wrong person is told in {told}, "
        f"and the right one stopped in {stopped}"
    )


if __name__ == "__main__":
    application = QApplication(["palmlab"])
    with tempfile.TemporaryDirectory() as temporary:
        calibrated = calibrated_study(Path(temporary, "study"), "sim")
        for name in sys.argv[1:] or ("pace", "moving", "people"):
            globals()[name](calibrated)
