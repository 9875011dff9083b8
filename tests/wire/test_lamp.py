import random

import pytest

from palmlab.core.clock import FastClock
from palmlab.core.errors import DeviceError
from palmlab_drivers.lamps.scpi import ScpiCommands, ScpiLamp
from palmlab_drivers.transports.wire import Wire, WireTiming
from palmlab_simulators.firmware.cable import Cable, InProcessPort, WireFaults
from palmlab_simulators.firmware.supply import SupplyFirmware, SupplyQuirks
from tests.wire.benches import ScriptedPort


def supply(**quirks):
    return Cable(SupplyFirmware(lambda on: None, SupplyQuirks(**quirks)), FastClock())


def open_lamp(cable, **commands):
    return ScpiLamp(
        Wire(InProcessPort(cable), "The supply", cable.clock, WireTiming(0.1)), ScpiCommands(**commands)
    )


def test_only_standard_scpi_is_sent():
    identity, off, is_off = (b"*IDN?\n", b"Maker,Model,1,1.0\r\n"), (b"OUTP OFF\n", b""), (b"OUTP?\n", b"0\n")
    opening = [off, identity, identity, is_off, identity, off, off, is_off]
    with ScriptedPort([*opening, (b"OUTP ON\n", b""), (b"OUTP?\n", b"1\n"), off, off, is_off]) as port:
        lamp = ScpiLamp(port.wire)
        lamp.switch(True)
        lamp.close()
        lamp.close()
    assert lamp.identity == "Maker,Model,1,1.0"


@pytest.mark.parametrize("words", [False, True])
def test_opening_and_closing_leave_the_lamps_off(words):
    cable = supply(answers_in_words=words)
    cable.send(b"OUTP ON\n")
    lamp = open_lamp(cable, setup=("VOLT 12",))
    assert not cable.firmware.on
    lamp.switch(True)
    assert cable.firmware.on
    lamp.close()
    assert not cable.firmware.on


def test_a_supply_that_needs_remote_mode_hears_its_setup_first():
    # B&K Precision's 9122 manual: SYST:REM must come before any other command.
    cable, heard = supply(needs_remote=True), []
    execute, cable.firmware.on = cable.firmware.execute, True
    cable.firmware.execute = lambda command: heard.append(command) or execute(command)
    lamp = open_lamp(cable, setup=("SYST:REM",))
    assert heard[:2] == ["SYST:REM", "OUTP OFF"] and not cable.firmware.on
    lamp.switch(True)
    assert cable.firmware.on
    with pytest.raises(DeviceError, match="SYST:REM"):
        open_lamp(supply(needs_remote=True))


def test_a_supply_that_stays_off_is_an_error():
    with pytest.raises(DeviceError, match="did not switch on"):
        open_lamp(supply(tripped=True)).switch(True)


def test_a_refused_setup_is_an_error():
    with pytest.raises(DeviceError, match="Undefined header"):
        open_lamp(supply(), setup=("VLOT 12",))


def test_off_is_sent_even_when_no_reply_comes_back():
    cable = supply()
    lamp = open_lamp(cable)
    lamp.switch(True)
    execute = cable.firmware.execute
    cable.firmware.execute = lambda command: execute(command)[:0]
    with pytest.raises(DeviceError):
        lamp.switch(True)
    with pytest.raises(DeviceError, match="by hand"):
        lamp.switch(False)
    assert not cable.firmware.on


def test_closing_an_unplugged_supply_warns_that_the_lamps_may_be_on(caplog):
    cable = supply()
    lamp = open_lamp(cable)
    lamp.switch(True)
    cable.unplug()
    lamp.close()
    assert "switch them off by hand" in caplog.text


def test_a_confirmed_switch_is_true_on_a_bad_wire():
    cable, chance, confirmed = supply(), random.Random(0), 0
    lamp = open_lamp(cable)
    cable.faults = WireFaults(lost=0.1, partial=0.03, late=0.2, late_s=0.4)
    for _ in range(2000):
        on = chance.random() < 0.5
        try:
            lamp.switch(on)
        except DeviceError:
            continue
        confirmed += 1
        assert cable.firmware.on == on
    assert 200 < confirmed < 1800
