"""A thousand sweeps on rigs that misbehave, checked against what the simulated sensor really saw."""

import random
import threading
from collections import Counter

import pytest

from palmlab.acquisition.sweep import sweep
from palmlab.core.clock import FastClock
from palmlab.core.errors import Cancelled, DeviceDisconnected, DeviceError
from palmlab.core.plan import Step
from palmlab.rig.config import RigConfig
from palmlab.rig.opening import open_rig
from palmlab_simulators.firmware.cable import WireFaults
from palmlab_simulators.scene import Target
from palmlab_simulators.sensicam_sdk import SDK_FAULTS
from tests.wire.benches import DRIVERS, PRACTICE, random_quirks

RIGS_PER_DRIVER, SWEEPS_PER_RIG = 50, 5
BANDS_NM = (660.0, 680.0, 700.0, 720.0)  # Within every filter's range.
LATE_S = 3.0
NEVER = float("inf")


class Hang(BaseException):
    """Not an Exception, which a port would take for a disconnection."""


class StopwatchClock(FastClock):
    """Presses Cancel at a set time, and gives up on a sweep that goes on and on."""

    def start(self, cancel_after_s=NEVER):
        self.cancel = threading.Event()
        self.cancel_s = self.now_s() + cancel_after_s
        self.give_up_s = self.now_s() + 60

    def wait_until(self, time_s, cancel=None):
        if time_s > self.give_up_s:
            raise Hang
        if time_s >= self.cancel_s:
            super().wait_until(self.cancel_s)
            self.cancel.set()
        super().wait_until(time_s, cancel)


def open_random_rig(driver, seed, chance):
    clock = StopwatchClock()
    clock.start()
    profile = {"profile": vars(PRACTICE), "range_nm": (420, 1100)} if driver == "text" else {}
    config = RigConfig(
        filter={"driver": driver, "port": "simulated", "reads_temperature": not profile, **profile},
        camera={"driver": "sensicam", "simulated": True, "run_mode": 4 * (seed % 2)},
        simulator={
            "seed": seed,
            "sensicam": {"mode_0": "newest"},
            "sensor_shape": (16, 16),
            driver: random_quirks(driver, chance),
        },
    )
    rig = open_rig(config, clock=clock)
    rig.light_path.show(Target(0.5))
    return rig


def inject_faults(rig, chance):
    kinds = [kind for kind in ("lost", "garbage", "partial", "late", "unplug") if chance.random() < 0.5]
    rate = chance.choice([0.005, 0.02, 0.1])
    rig.simulators.filter_cable.faults = WireFaults(**dict.fromkeys(kinds, rate), late_s=LATE_S)
    if chance.random() < 0.4:
        rig.simulators.camera_sdk.inject(chance.choice(SDK_FAULTS), chance.randrange(6))


def checked_sweep(rig, chance, cancel_after_s=NEVER):
    """Return how it ended, having checked every frame that it gave."""
    plan = tuple(Step(chance.choice(BANDS_NM), chance.choice([0.002, 0.005, 0.01])) for _ in range(6))
    clock, frames, ending = rig.devices.clock, [], None
    clock.start(cancel_after_s)
    try:
        sweep(plan, rig.devices, frames.append, overlap=chance.random() < 0.7, cancel=clock.cancel)
    except (DeviceError, Cancelled) as error:
        ending = type(error)
    assert clock.now_s() <= clock.cancel_s + 0.2 + max(step.exposure_s for step in plan)
    assert ending or len(frames) == len(plan)
    for step, frame in zip(plan, frames, strict=False):
        truth = rig.light_path.truth_of(frame.counts)
        assert frame.wavelength_nm == round(truth.wavelength_nm, 3)
        assert not truth.mixed
        # A damaged last digit may move the filter within its tolerance; the frame then says so.
        assert frame.wavelength_nm == pytest.approx(step.wavelength_nm, abs=0.05)
        assert frame.exposure_s == truth.exposure_s == step.exposure_s
    clock.start()
    return ending


@pytest.mark.parametrize("driver", DRIVERS)
def test_no_frame_is_mislabelled_nothing_hangs_and_the_next_sweep_works(driver):
    endings = Counter()
    for seed in range(RIGS_PER_DRIVER):
        chance = random.Random(f"{driver} {seed}")
        with open_random_rig(driver, seed, chance) as rig:
            cable, clock = rig.simulators.filter_cable, rig.devices.clock
            for _ in range(SWEEPS_PER_RIG):
                inject_faults(rig, chance)
                ending = checked_sweep(rig, chance, chance.choice([chance.uniform(0, 2), NEVER, NEVER]))
                endings[ending] += 1
                if ending is not DeviceDisconnected and chance.random() < 0.5:
                    checked_sweep(rig, chance)  # At once, while late replies are still on their way.
                cable.faults = WireFaults()
                rig.simulators.camera_sdk.clear_faults()
                clock.wait_until(clock.now_s() + 2 * LATE_S)
                if ending := checked_sweep(rig, chance):
                    assert ending is DeviceDisconnected, seed
                    rig.reconnect()
                    assert checked_sweep(rig, chance) is None, seed
    assert endings.total() == RIGS_PER_DRIVER * SWEEPS_PER_RIG
    assert len(endings) == 5 and min(endings.values()) >= 10, endings
