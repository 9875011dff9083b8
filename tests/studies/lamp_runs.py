"""Seeded captures with supply faults, stalls and cancels, judged by what the simulated supply really did."""

import random
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from unittest.mock import Mock, patch

from palmlab.analysis.judging import Judgement
from palmlab.api import Study
from palmlab.cli import console
from palmlab.cli import operator as cli_operator
from palmlab.core.errors import PalmlabError
from palmlab.core.monitor import Monitor
from palmlab.demo import simulated_operator
from palmlab.station import keeper
from palmlab.station.capture import capture
from palmlab.station.operator import AtWindow
from palmlab.station.preview import Preview
from palmlab.station.station import Station
from palmlab.study.folder import StudyFolder
from palmlab.study.volunteers import enrol
from palmlab_drivers.cameras.sensicam import Sensicam
from palmlab_simulators.firmware.cable import WireFaults
from palmlab_simulators.hand.scene import HandScene
from palmlab_simulators.light_path import LightPath
from palmlab_simulators.scene import Target
from tests.support import calibrated_study, palmlab

FRONT_ENDS = ("window", "terminal", "unattended command", "simulated command", "unattended API")
LIMIT_S = 1.0
_RIG = """
[filter]
driver = "d30x0"
port = "simulated"
settling_s = 0.01
[camera]
driver = "sensicam"
simulated = true
readout_s = 0.08
[sweep]
bands_nm = [700, 760, 880]
[simulator]
sensor_shape = [200, 200]
[lamp]
driver = "scpi"
port = "simulated"
timeout_s = 0.2
"""


def lamp_study(folder):
    enrol(calibrated_study(folder, _RIG), "V", "v1")


def write_lamps(study, **settings):
    study.rig_file.write_text(
        _RIG + "".join(f"{key} = {value}\n" for key, value in settings.items()), "utf-8"
    )


@dataclass
class Record:
    front_end: str
    samples: int = 0
    longest_known_s: float = 0.0  # That a hand had been lit, at any moment when the state was not unknown.
    longest_s: float = 0.0
    shown_off_while_on: bool = False
    left_on_unsaid: bool = False
    cut_offs: int = 0
    unknown: bool = False


class World:
    """Watches the supply and the scene from outside the guard, and makes trouble."""

    def __init__(self, seed):
        self.chance, self.record = random.Random(seed), Record(FRONT_ENDS[seed % len(FRONT_ENDS)])
        self.station = self.monitor = self.lit_s = self.placed_s = None
        self.stalled_until_s, self.over = 0.0, threading.Event()

    def patches(self):
        def after(owner, name, then):
            real = getattr(owner, name)
            return patch.object(owner, name, lambda *a, **k: (real(*a, **k), then(*a))[0])

        def switched(_, on):
            self.lit_s = (self.lit_s or time.monotonic()) if on else None

        def shown(_, scene):
            self.placed_s = (self.placed_s or time.monotonic()) if isinstance(scene, HandScene) else None

        def prepared(station, monitor, *_):
            if not self.station and "unattended" in self.record.front_end:
                station.rig.show(_hand())
            self.station, self.monitor = station, monitor

        yield after(LightPath, "switch_lamp", switched)
        yield after(LightPath, "show", shown)
        yield after(Station, "prepare", prepared)
        yield after(Sensicam, "read_frame", lambda *_: self.stall())
        # No verdict bears on the lamps, and an analyst would take most of the run to start.
        yield patch.object(keeper, "Analyst", lambda _: Mock(run=lambda work, *_: work()))
        yield patch.object(keeper, "judge", lambda *_: Judgement("pass"))
        if self.record.front_end != "simulated command":
            yield patch.object(simulated_operator, "operator_for", lambda _, real, *__: real)
        if self.record.front_end == "terminal":
            yield patch.object(cli_operator, "has_terminal", lambda: True)
            yield patch.object(console.Console, "ask", lambda *_: self.volunteer())

    def stall(self):
        time.sleep(max(self.stalled_until_s - time.monotonic(), 0))

    def volunteer(self):
        """May lift the hand, perhaps too briefly to be seen, and may dawdle once it is placed."""
        if self.chance.random() < 0.6:
            self.station.rig.show(Target(0.0))
            time.sleep(self.chance.choice([0.02, 0.8]))
        self.station.rig.show(_hand())
        time.sleep(self.chance.choice([0, 0.2, 1.7]))

    def watch(self):
        record = self.record
        while not self.over.wait(0.005):
            if self.station:
                lit_s, placed_s, now_s = self.lit_s, self.placed_s, time.monotonic()
                status = self.station.lamps.status()
                record.samples += 1
                record.unknown |= bool(status.alarm)
                if lit_s and lit_s == self.lit_s:
                    record.shown_off_while_on |= status.state == "off"
                    hand_s = now_s - max(lit_s, placed_s or now_s)
                    record.longest_s = max(record.longest_s, hand_s)
                    if status.state != "unknown":
                        record.longest_known_s = max(record.longest_known_s, hand_s)

    def trouble(self, chance):
        while not self.over.wait(chance.uniform(0.1, 0.9)):
            if self.station:
                simulators = self.station.rig.simulators
                match chance.choice(
                    ["faults", "unplug", "stall", "stall", "cancel", "filter", "mend", "mend"]
                ):
                    case "faults":
                        simulators.lamp_cable.faults = WireFaults(0.15, 0.15, 0.15, 0.15, 0.6, 0.1)
                    case "unplug":
                        simulators.lamp_cable.unplug()
                    case "stall":
                        self.stalled_until_s = time.monotonic() + 1.8
                    case "cancel":
                        self.monitor.cancel.set()
                    case "filter":
                        simulators.filter_cable.unplug()
                    case "mend":
                        simulators.lamp_cable.faults = WireFaults()
                        simulators.lamp_cable.replug()
                        simulators.filter_cable.replug()


def run(folder, seed):
    """One run in a copy of `lamp_study`. Returns its `Record`."""
    study, world = StudyFolder.open(folder), World(seed)
    write_lamps(study, limit_s=LIMIT_S, rest_s=0.3, warm_up_s=world.chance.choice([0, 0.3, 0.3, 1.6]))
    threads = [threading.Thread(target=world.watch)]
    threads.append(threading.Thread(target=world.trouble, args=[random.Random(-seed)]))
    with ExitStack() as stack:
        for one in world.patches():
            stack.enter_context(one)
        for thread in threads:
            thread.start()
            stack.callback(thread.join)
        stack.callback(world.over.set)
        said = _operate(world, study)
        world.over.wait(0.02)
    world.record.left_on_unsaid = bool(world.lit_s) and "by hand" not in said
    world.record.cut_offs = len(study.registry.audit("lamp cut-off"))
    return world.record


def _operate(world, study):
    """Returns the error that the user is left with."""
    if world.record.front_end in ("terminal", "unattended command", "simulated command"):
        return palmlab("capture", study.folder, "V", "--hand", "left", "--session", 1, "--count", 3).err
    try:
        if world.record.front_end == "unattended API":
            Study(study.folder).capture("V", "left", 1, count=3)
        else:
            _window(world, study)
    except PalmlabError as error:
        return str(error)
    return ""


def _window(world, study):
    with Station(study) as station:
        station.prepare(Monitor())
        preview = Preview(station)
        for _ in range(2):
            preview.show(760, on_screen=world.chance.random() < 0.7)
            with suppress(PalmlabError):
                station.switch_lamps_on(world.monitor)
                world.volunteer()
                capture(station, AtWindow(), "V", "left", 1, Monitor())
            world.monitor.cancel.clear()
        preview.show(None)


@cache
def _hand():
    return HandScene("V", "left", 1, 0)
