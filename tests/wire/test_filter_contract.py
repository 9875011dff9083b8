"""What every filter driver must do, whatever the answers to the unknowns."""

import random
from collections import deque
from contextlib import suppress

import pytest

from palmlab.core.errors import DeviceDisconnected, DeviceError, DeviceTimeout
from palmlab_drivers.contract import FilterContract
from palmlab_simulators.firmware.cable import WireFaults
from tests.wire.benches import DRIVERS, VARIANTS, Bench, random_quirks


@pytest.fixture(params=VARIANTS, ids=str)
def variant(request):
    return Bench(*request.param)


@pytest.fixture(params=DRIVERS)
def bench(request):
    return Bench(request.param)


class TestContract(FilterContract):
    @pytest.fixture
    def tunable(self, bench):
        return bench.open()

    @pytest.fixture
    def moves(self, bench):
        return bench.moves


def test_it_tunes_and_reports_what_the_filter_confirmed(variant):
    tunable = variant.open()
    for wavelength_nm in (700, 655.5, 700, 700, *tunable.range_nm):
        before_s = variant.clock.now_s()
        tuning = tunable.start_tuning(wavelength_nm)
        assert tuning.wavelength_nm == variant.moves[-1] == wavelength_nm
        assert before_s <= tuning.moving_since_s <= variant.clock.now_s()
    assert "SIMULATED" in tunable.identity
    assert all(20 < celsius < 45 for celsius in tunable.temperatures_c().values())


def test_a_lost_tune_is_not_confirmed_by_its_own_echo_or_answer(variant):
    tunable = variant.open()
    tunable.start_tuning(700)
    firmware = variant.cable.firmware
    execute = firmware.execute
    stuck = {"ld:1,24300": "ld:1,25200", "W 690.00": "W 700", "WL=690.000": "WL=700"}
    stuck["PRACTICE TUNE 6900"] = "PRACTICE TUNE 7000"
    firmware.execute = lambda command: execute(stuck.get(command, command)).replace("ld:1,25200", command)
    with pytest.raises(DeviceError, match="did not confirm 690 nm"):
        tunable.start_tuning(690)


def test_silence_times_out_and_the_next_tune_works(bench):
    tunable = bench.open()
    bench.cable.faults = WireFaults(lost=1)
    started_s = bench.clock.now_s()
    with pytest.raises(DeviceTimeout, match="power and cable"):
        tunable.start_tuning(700)
    assert bench.clock.now_s() - started_s < 2.2
    bench.cable.faults = WireFaults()
    assert tunable.start_tuning(710).wavelength_nm == bench.moves[-1] == 710


def test_a_silent_device_does_not_open(bench):
    bench.cable.faults = WireFaults(lost=1)
    with pytest.raises(DeviceTimeout):
        bench.open()


def test_half_a_command_left_by_another_program_does_no_harm(bench):
    bench.cable.send(b"W 5")
    assert bench.open().start_tuning(700).wavelength_nm == 700


def test_an_unplugged_filter_says_so_and_closes_quietly(bench):
    tunable = bench.open()
    bench.cable.unplug()
    bench.cable.replug()
    with pytest.raises(DeviceDisconnected, match="Check its cable"):
        tunable.start_tuning(700)
    tunable.close()
    tunable.close()
    assert bench.open().start_tuning(700).wavelength_nm == 700


def test_wire_time_is_a_lower_bound_that_counts_the_gap(bench):
    assert bench.open().wire_s == 0
    tunable = bench.open(command_gap_s=0.01)
    bench.clock.wait_until(bench.clock.now_s() + 1)
    started_s = bench.clock.now_s()
    assert 0.01 <= tunable.wire_s <= tunable.start_tuning(700).moving_since_s - started_s + 1e-9


class LaggingPort:
    """Gives up old replies just when a new command is waiting for one, and loses some tunes."""

    def __init__(self, bench, chance):
        self._bench, self._chance = bench, chance
        self._held, self._released = deque(), b""
        self.hostile = False

    def write(self, data):
        is_tune = data.startswith((b"ld:", b"W 6", b"W 7", b"WL=", b"PRACTICE TUNE"))
        if not (self.hostile and is_tune and self._chance.random() < 0.2):
            self._held.append(self._bench.cable.firmware.receive(data))
        for _ in range(self._chance.choice([0, 0, 1, 1, 1, 1, 2, 3]) if self.hostile else 1):
            self._released += self._held.popleft() if self._held else b""

    def read(self):
        data, self._released = self._released, b""
        self._bench.clock.wait_until(self._bench.clock.now_s() + (0 if data else 0.02))
        return data


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_late_reply_never_confirms_a_later_tune(driver):
    """With only two wavelengths, an old reply often says just what a new tune is waiting to hear."""
    confirmed = 0
    for seed in range(300):
        chance = random.Random(seed)
        bench = Bench(driver, random_quirks(driver, chance))
        port = LaggingPort(bench, chance)
        tunable = bench.open(port, timeout_s=0.02)
        port.hostile = True
        for _ in range(20):
            wavelength_nm = chance.choice([690, 700])
            with suppress(DeviceError):
                if chance.random() < 0.1:
                    tunable = None
                tunable = tunable or bench.open(port, timeout_s=0.02)
                tunable.start_tuning(wavelength_nm)
                confirmed += 1
                assert bench.moves[-1] == wavelength_nm, seed
    assert 300 < confirmed < 5000
