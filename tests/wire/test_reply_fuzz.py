"""Whatever a device sends, a driver ends in time with a result or a `DeviceError`."""

import math
from contextlib import suppress
from itertools import cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.core.errors import DeviceError, InputError
from palmlab_drivers.lamps.scpi import ScpiLamp
from palmlab_drivers.transports.replies import match, tidy
from palmlab_simulators.firmware.cable import InProcessPort
from tests.wire.benches import DRIVERS, Bench

PIECES = [b"\r", b"\n", b"\r\n", b">", b" ", b",", b".", b"-", b"*", b"0", b"2", b"700", b"1e99", b"nan"]
PIECES += [b"ldd:", b"ver:", b"tmp:", b"W", b"R", b"Y", b"WL=", b"ST=", b"TP=", b"AT", b"STATE", b"9" * 600]
babble = st.lists(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4)).map(b"".join), min_size=1)


class BabblingPort(InProcessPort):
    """Honest until it is given something to say, which it then repeats for ever."""

    says = None

    def read(self):
        if not self.says:
            return super().read()
        self._cable.clock.wait_until(self._cable.clock.now_s() + 0.02)
        return next(self.says)


@pytest.mark.parametrize("driver", DRIVERS)
@settings(max_examples=60)
@given(babble=babble)
def test_a_filter_that_babbles(driver, babble):
    bench = Bench(driver)
    port = BabblingPort(bench.cable)
    tunable = bench.open(port, timeout_s=0.2)
    port.says = cycle(babble)
    with suppress(DeviceError):
        assert tunable.start_tuning(700).wavelength_nm == pytest.approx(700, abs=0.05)
    with suppress(DeviceError):
        assert all(map(math.isfinite, tunable.temperatures_c().values()))
    with suppress(DeviceError, InputError):
        bench.open(port, timeout_s=0.2)
    with suppress(DeviceError):
        ScpiLamp(bench.wire(port, timeout_s=0.2))
    assert bench.clock.now_s() < 10


@pytest.mark.parametrize("driver", DRIVERS)
@settings(max_examples=40)
@given(babble=babble)
def test_the_firmware_survives_any_input(driver, babble):
    bench = Bench(driver)
    for data in babble:
        bench.cable.send(data)
    assert bench.open().start_tuning(700).wavelength_nm == bench.moves[-1] == 700


@given(st.decimals(0, 99999, places=3), st.sampled_from(["W{}", "w   {}", " W\t{} \n", "W +{}", "W 00{}"]))
def test_case_spacing_and_padding_do_not_change_a_number(value, form):
    assert match("W {nm}", tidy(form.format(value).encode())).numbers == {"nm": float(value)}


@pytest.mark.parametrize(
    ("template", "line"),
    [
        ("W {nm}", b"W 5 50"),
        ("W {nm}", b"W 55\x000"),
        ("W {nm}", b"W 550.0.0"),
        ("W {nm}", b"W \xb2\xb3"),
        ("W {nm}", b"W inf"),
        ("{min} {max}", b"4201100"),
        ("{any}{nm}", b"1.2.550"),
        ("(.*) {nm}", b"W 550"),
    ],
)
def test_a_damaged_number_is_no_number(template, line):
    assert match(template, tidy(line)) is None


def test_a_wildcard_never_takes_part_of_a_number():
    assert match("{any}{nm}{any}", "at -1550.5 nm").numbers == {"nm": -1550.5}
