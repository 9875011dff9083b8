"""The bytes on the wire, taken from the makers' manuals and public drivers and not from our simulators."""

from dataclasses import replace

import pytest

from palmlab.core.errors import DeviceError, InputError
from palmlab_drivers.filters.d30x0 import D30x0Filter
from palmlab_drivers.filters.profiles import KURIOS, VARISPEC, Profile
from palmlab_drivers.filters.text import TextFilter
from palmlab_drivers.filters.voltage_table import VoltageTable
from tests.wire.benches import PRACTICE, TABLE, Bench, ScriptedPort

OWNERS_TABLE = VoltageTable((500, 600), (1, 3), ((1.0, 10.0), (2.0, 5.0)))


def d30x0_opening(version=b"ver:1.0\r\n"):
    levels = (b"ldd:?\r", b"ldd:0,0,0,0\r\n")
    return [*[(b"ver:?\r", version)] * 2, levels, (b"ver:?\r", version), *[(b"extin:0\r", b"")] * 2, levels]


def echoed(*exchanges):
    return [(command, command + reply) for command, reply in exchanges]


def test_d30x0():
    script = [(b"ld:1,6553\r", b""), (b"ld:3,65535\r", b""), (b"ldd:?\r", b"ldd:06553,17,65535,0\r\n")]
    with ScriptedPort([*d30x0_opening(), *script, (b"tmp:?\r", b"tmp:39321\r\n")]) as port:
        tunable = D30x0Filter(port.wire, OWNERS_TABLE, 0.1, reads_temperature=True)
        assert tunable.start_tuning(500).wavelength_nm == 500
        assert tunable.temperatures_c() == {"filter": pytest.approx(26.85)}


def test_the_simulators_table_sets_no_voltage_on_real_hardware():
    with ScriptedPort(d30x0_opening()[:4]) as port, pytest.raises(DeviceError, match="real hardware"):
        D30x0Filter(port.wire, TABLE, 0.1)


def test_a_channel_left_on_the_external_input_is_taken_off_it():
    bench = Bench("d30x0", {"external_input": 0b0110})
    assert bench.open().start_tuning(700).wavelength_nm == bench.moves[-1] == 700


def test_voltages_between_rows_are_not_guessed():
    with ScriptedPort(d30x0_opening()) as port, pytest.raises(InputError, match="no row for 550 nm"):
        D30x0Filter(port.wire, OWNERS_TABLE, 0.1).check_range([500, 550])
    assert replace(OWNERS_TABLE, interpolate=True).volts_at(525) == (1.25, 8.75)


@pytest.mark.parametrize("sensor", ["silent", "zero"])
def test_a_d30x0_with_no_sensor_gives_no_temperature_and_still_tunes(sensor):
    tunable = Bench("d30x0", {"temperature_sensor": sensor}).open()
    with pytest.raises(DeviceError):
        tunable.temperatures_c()
    assert tunable.start_tuning(700).wavelength_nm == 700


def test_varispec():
    no_error, version = (b"R ?\r", b"R     0\r"), (b"V ?\r", b"v   137  400.00  720.00 50527\r")
    opening = [(b"B 0\r", b""), (b"G 0\r", b""), (b"R 1\r", b""), no_error, no_error]
    opening += [(b"W ?\r", b"W      *\r"), version, version]
    tune = [(b"R 1\r", b""), (b"W 550.00\r", b""), no_error, (b"W ?\r", b"W 550.00\r")]
    with ScriptedPort(echoed(*opening, *tune, *tune[1:])) as port:
        tunable = TextFilter(port.wire, VARISPEC, 0.05, range_nm=(420, 1100))
        assert tunable.range_nm == (420, 720)
        assert [tunable.start_tuning(550).wavelength_nm for _ in range(2)] == [550, 550]


def test_kurios():
    ready, where = (b"ST?\r", b"ST=2\r>"), (b"WL?\r", b"WL=550.000\r>")
    identity = b"THORLABS KURIOS-VB1 SN-00000001 HW1.0 FW3.1 CN-00000002"
    script = [(b"OM=1\r", b">"), ready, ready, where, (b"*IDN?\r", identity + b"\r>")]
    script += [(b"SP?\r", b"WLmax=730.000\rWLmin=420.000\r>"), (b"WL=550.000\r", b"\r>"), ready, where]
    with ScriptedPort(script) as port:
        tunable = TextFilter(port.wire, KURIOS, 0.05)
        assert (tunable.identity, tunable.range_nm) == (identity.decode(), (420, 730))
        assert tunable.start_tuning(550).wavelength_nm == 550


@pytest.mark.parametrize(
    ("driver", "quirks", "message"),
    [
        ("varispec", {"initialised": False}, "not initialised"),
        ("kurios", {"status": 1}, "warming up"),
        ("text", {"busy_polls": 10_000}, "still busy"),
    ],
)
def test_a_filter_that_is_not_ready_says_why(driver, quirks, message):
    with pytest.raises(DeviceError, match=message):
        Bench(driver, quirks).open().start_tuning(700)


@pytest.mark.parametrize(
    ("driver", "quirks", "message"),
    [
        ("varispec", {"after_bad_wavelength": "star"}, "out of range"),
        ("varispec", {"after_bad_wavelength": "old"}, "out of range"),
        ("kurios", {}, "CMD_"),
        ("kurios", {"out_of_range_reply": ""}, "did not confirm"),
        ("text", {}, "FAULT"),
    ],
)
def test_a_wavelength_that_the_filter_itself_refuses(driver, quirks, message):
    tunable = Bench(driver, quirks).open()
    tunable.range_nm = (100, 2000)
    with pytest.raises(DeviceError, match=message):
        tunable.start_tuning(1500)
    assert tunable.start_tuning(700).wavelength_nm == 700


def test_a_profile_for_a_filter_that_echoes_and_has_no_status_query():
    bench = Bench("text", {"echo": True, "busy_polls": 0})
    tunable = TextFilter(
        bench.wire(), replace(PRACTICE, echoes=True, status_query="", status_reply=""), 0.1, (420, 1100)
    )
    assert tunable.start_tuning(512.3).wavelength_nm == bench.moves[-1] == 512.3


def test_a_wavelength_that_the_profile_cannot_express_is_refused():
    tunable = TextFilter(Bench("kurios").wire(), replace(KURIOS, decimals=0), 0.1)
    with pytest.raises(InputError, match=r"rounds 550\.4 nm to 550"):
        tunable.check_range([550.4])


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        (Profile(), "blank: command_end, reply_end, tune, wavelength_query"),
        (replace(PRACTICE, tune=" "), "blank: tune"),
        (replace(PRACTICE, setup=("",)), "blank: setup"),
        (replace(PRACTICE, errors=("",)), "blank: errors"),
        (replace(PRACTICE, range_query="RANGE"), "blank: range_reply"),
        (replace(PRACTICE, tune="TUNE 550"), "must contain {nm}"),
        (replace(PRACTICE, tune="λ {nm}"), "not ASCII"),
        (replace(PRACTICE, command_end="\\r"), "double quotes"),
        (replace(PRACTICE, decimals=-1), "decimals must be"),
        (replace(PRACTICE, tolerance_nm=10), "tolerance_nm must be"),
        (replace(PRACTICE, wavelength_replies=("{nm} {nm}",)), "{nm} once"),
        (replace(PRACTICE, status_reply="STATE {nm}"), "{code} once"),
        (replace(PRACTICE, identity_reply="{any} " * 5), "at most"),
        (replace(PRACTICE, status_query="", status_reply="", identity_reply="{any}"), "cannot be told"),
        (replace(PRACTICE, status_reply="{code}", wavelength_replies=("{nm}",)), "cannot be told"),
    ],
)
def test_an_unfinished_or_ambiguous_profile_sends_nothing(profile, message):
    with ScriptedPort([]) as port, pytest.raises(InputError) as refusal:
        TextFilter(port.wire, profile, 0.1, (420, 1100))
    assert message in str(refusal.value)
