"""The lamp guard, through the station and each front end."""

import time

import pytest

from palmlab.api import Study
from palmlab.core.errors import Cancelled, DeviceError, InputError
from palmlab.core.monitor import BandTaken, Monitor
from palmlab.demo import simulated_operator
from palmlab.station.capture import capture
from palmlab.station.operator import AtWindow
from palmlab.station.station import Station
from palmlab.study.visits import roster
from tests.studies.lamp_runs import FRONT_ENDS, lamp_study, run, write_lamps
from tests.support import copy_of, refused, take


@pytest.fixture
def study(tmp_path_factory, tmp_path):
    return copy_of(lamp_study, tmp_path_factory, tmp_path / "study")


def until(condition):
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


@pytest.mark.parametrize("seed", range(len(FRONT_ENDS)))
def test_seeded_runs_never_show_lit_lamps_as_off(study, seed):
    """How long a hand is lit depends on the computer's load, so benchmarks/lamps.py judges that."""
    record = run(study.folder, seed)
    assert record.samples
    assert not record.shown_off_while_on
    assert not record.left_on_unsaid


def test_the_lamps_go_off_on_abort_and_exit_and_the_visit_keeps_its_time(study):
    monitor = Monitor(on_event=lambda at: isinstance(at, BandTaken) and monitor.cancel.set())
    with Station(study) as station:
        take(station, "V", "left", 1)
        light = station.rig.light_path
        assert light.lamp_on
        with pytest.raises(Cancelled):
            take(station, "V", "left", 1, monitor)
        assert (light.lamp_on, station.lamps.status().state) == (False, "off")
        take(station, "V", "left", 2)
        assert light.lamp_on
    assert not light.lamp_on
    (visits,) = roster(study)
    assert sorted(visits.lamps_s) == [1, 2]
    assert min(visits.lamps_s.values()) > 0.1


def test_a_switch_off_that_fails_is_unknown_until_the_supply_confirms(study):
    write_lamps(study, warm_up_s=40)
    station, alarms = Station(study, real_time=False), []
    station.lamps.on_alarm = alarms.append
    station.lamps.vouch(True)
    station.switch_lamps_on(Monitor())
    assert station.rig.devices.clock.now_s() >= 40
    cable, light = station.rig.simulators.lamp_cable, station.rig.light_path
    cable.unplug()
    with pytest.raises(DeviceError, match="switch them off by hand"):
        station.lamps.switch_off()
    until(lambda: alarms)
    assert (light.lamp_on, station.lamps.status().state) == (True, "unknown")
    cable.replug()
    until(lambda: station.lamps.status().state == "off")
    assert not (light.lamp_on or station.lamps.status().alarm)

    station.switch_lamps_on(Monitor())
    cable.unplug()
    with pytest.raises(DeviceError, match="switch them off by hand"):
        station.close()
    assert study.holders == 0


def test_a_cut_off_ends_the_sweep_and_the_rest_outlasts_the_program(study):
    write_lamps(study, limit_s=1, rest_s=600)
    with Station(study) as station:
        stall = Monitor(on_event=lambda at: isinstance(at, BandTaken) and until(lambda: not light.lamp_on))
        light = station.rig.light_path
        with pytest.raises(DeviceError, match=r"lamps were put out.*one frame taken is kept"):
            take(station, "V", "left", 1, stall)
        with pytest.raises(InputError, match=r"put out.*stay off for \d+ s"):
            take(station, "V", "left", 1)
    assert "stay off for" in refused("capture", study.folder, "V", "--hand", "left", "--session", 1)
    assert [record.status for record in study.registry.cubes()] == ["incomplete"]
    assert [entry.subject for entry in study.registry.audit("lamp cut-off")] == ["V"]


def test_lamps_that_nobody_watches_go_out(study):
    write_lamps(study, limit_s=0.3, warm_up_s=600)
    with Station(study) as station, pytest.raises(DeviceError, match="may have been, unseen"):
        station.switch_lamps_on(Monitor())
    assert not station.rig.light_path.lamp_on


def test_a_script_never_warms_the_lamps_up_on_a_hand(study, monkeypatch):
    write_lamps(study, warm_up_s=60)
    monkeypatch.setattr(simulated_operator, "operator_for", lambda _, real, *__: real)
    monkeypatch.setattr(Station, "switch_lamps_on", lambda *_: pytest.fail("They were lit."))
    with pytest.raises(InputError, match="would warm up on the hand for 60 s"):
        Study(study.folder).capture("V", "left", 1)
    assert "would warm up" in refused("capture", study.folder, "V", "--hand", "left", "--session", 1)


def test_neither_a_short_break_nor_a_dark_picture_restarts_a_hand(study):
    with Station(study) as station:
        lamps = station.lamps
        station.switch_lamps_on(Monitor())
        lamps.hand_placed()
        until(lambda: lamps.status().hand_s > 0.2)
        lamps.switch_off()
        lamps.hand_gone(time.monotonic() + 1)
        station.switch_lamps_on(Monitor())
        assert lamps.status().hand_s > 0.2
        with pytest.raises(InputError, match="Lift the hand"):
            lamps.require_time_for(lamps.config.limit_s - 0.1)
        lamps.hand_gone(time.monotonic() + 1)
        assert lamps.status().hand_s == 0


def test_a_sweep_longer_than_the_limit_is_refused_and_each_new_limit_is_audited(study):
    for limit_s in (0.05, 0.05, 0.06):
        write_lamps(study, limit_s=limit_s)
        with Station(study) as station, pytest.raises(InputError, match="fewer bands"):
            capture(station, AtWindow(), "V", "left", 1, Monitor())
    assert [entry.detail.split()[0] for entry in study.registry.audit("lamp limit")] == ["0.05", "0.06"]
