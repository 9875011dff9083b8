"""Whole captures and live identification on the default simulated rig, in real time."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from random import Random

from benchmarks.measure import duration, peak_memory
from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.station.identify import get_ready_to_identify, recognise_live
from palmlab.station.operator import AtWindow
from palmlab.station.station import Station
from palmlab.study.folder import StudyFolder
from palmlab.study.settings import adopt_bands
from tests.support import PALMLAB


def run(*arguments):
    command = [*PALMLAB, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def captures(folder):
    arguments = ("capture", folder, "S1-0001", "--hand", "left", "--session", 3)
    for what, options in [
        ("69 bands", ("--count", 3)),
        ("700 and 960 nm", ("--count", 3, "--bands", "700,960")),
    ]:
        start_s = time.perf_counter()
        with peak_memory() as peak:
            cubes = run(*arguments, *options)["cubes"]
        whole_s, limit_s = time.perf_counter() - start_s, cubes[0]["limit_s"]
        ratios = ", ".join(f"{cube['sweep_s'] / limit_s:.3f}" for cube in cubes)
        print(f"palmlab capture, {what}, 3 cubes ({', '.join(cube['verdict'] for cube in cubes)}):")
        print(
            f"  the rig's limit: {duration(limit_s)}; sweeps, the last two during a commit: "
            f"{ratios} times that"
        )
        print(
            f"  the whole command: {duration(whole_s)}; peak memory of all processes: {peak[0] / 1e6:.0f} MB"
        )


def live(folder):
    study = StudyFolder.open(folder)
    adopt_bands(study, [700, 960])
    last_frame_s, from_key_s, from_frame_s, right = [], [], [], 0
    monitor = Monitor(lambda *_: last_frame_s.append(time.perf_counter()))
    with Station(study) as station:
        station.prepare(Monitor())
        get_ready_to_identify(station)  # As the window does on showing the page.
        station.keeper.wait_until_stored()
        for person in range(2, 22):
            station.rig.show(
                SimulatedOperator(poses=Random(person)).scene(station, f"S1-{person:04d}", None, None)
            )
            start_s = time.perf_counter()
            answer = recognise_live(station, AtWindow(), monitor)
            from_key_s.append(time.perf_counter() - start_s)
            from_frame_s.append(time.perf_counter() - last_frame_s[-1])
            SimulatedOperator().lift_hand(station)
            right += (answer.subject, answer.liveness.verdict) == (f"S1-{person:04d}", "live")
    print(
        f"Live identification on 2 bands and the check for fakes, among {len(study.registry.cubes())} cubes:"
    )
    for what, times_s in [("after the last frame", from_frame_s), ("after the key", from_key_s)]:
        print(f"  {what}: median {duration(statistics.median(times_s))}, worst {duration(max(times_s))}")
    print(f"  named and live: {right} of {len(from_key_s)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        study_folder = Path(temporary, "study")
        run("simulate", study_folder, "--palms", 195, "--samples", 3, "--seed", 1, "--roi")
        run("calibrate", study_folder)
        live(study_folder)
        captures(study_folder)
