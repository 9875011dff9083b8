import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from palmlab.acquisition.sweep import sweep
from palmlab.core.clock import FastClock, RealClock
from palmlab.core.cube import ArrayCube
from palmlab.core.errors import BusyError, DeviceDisconnected, DeviceTimeout
from palmlab.core.plan import Step
from palmlab.rig.config import load_rig_file
from palmlab.rig.install import example_rigs
from palmlab.rig.opening import open_rig
from palmlab.rig.replay import open_replay_rig
from palmlab_simulators.firmware.cable import Cable, WireFaults
from palmlab_simulators.firmware.servers import SocketServer
from palmlab_simulators.firmware.supply import SupplyFirmware
from palmlab_simulators.scene import Target
from tests.rig.samples import REAL, SMALL, SUPPLY, VOLTAGES
from tests.wire.benches import Bench

needs_pty = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty")
PLAN = (Step(700, 0.005), Step(960, 0.005))


@pytest.fixture
def rig_of(write):
    return lambda text, **options: open_rig(load_rig_file(write(text)), clock=FastClock(), **options)


def frames_of(rig, plan=PLAN):
    frames = []
    sweep(plan, rig.devices, frames.append, overlap=True)
    return frames


def test_a_simulated_rig_says_so_everywhere_and_takes_no_lock(rig_of, tmp_path):
    with rig_of(SMALL + SUPPLY) as rig, rig_of(SMALL):
        assert rig.simulated and rig.devices.filter.wire_s == 0
        assert [text.split(":")[0] for text in rig.identities.values()] == ["Simulated"] * 3
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    "camera", ["", "crop = [30, 100]", "binning = [2, 4]\ncrop_origin = [1, 2]", "roi_blocks = [2, 2, 1, 1]"]
)
def test_the_expected_frame_shape_is_the_cameras(rig_of, camera):
    with rig_of(SMALL.replace("[simulator]", f"{camera}\n[simulator]")) as rig:
        assert frames_of(rig)[0].counts.shape == rig.config.frame_shape


@pytest.mark.parametrize(
    ("option", "mixed"), [("", False), ("settling_s = 0.2", True), ("late_start_s = 0.05", True)]
)
def test_the_rig_file_makes_the_simulators_misbehave(rig_of, option, mixed):
    with rig_of(SMALL + option) as rig:
        rig.light_path.show(Target(0.5))
        assert rig.light_path.truth_of(frames_of(rig)[0].counts).mixed == mixed


@pytest.mark.parametrize(
    "port",
    [
        "simulated",
        "simulated-socket",
        *(pytest.param(f"simulated-{p}", marks=needs_pty) for p in ("pty", "visa-pty")),
    ],
)
def test_reconnecting_keeps_the_world(rig_of, port):
    with rig_of(SMALL.replace('"simulated"', f'"{port}"\ntimeout_s = 0.5\nsettling_s = 0.01')) as rig:
        assert isinstance(rig.devices.clock, FastClock if port == "simulated" else RealClock)
        rig.light_path.show(Target(0.5))
        before = frames_of(rig)
        rig.simulators.filter_cable.unplug()
        with pytest.raises(DeviceDisconnected):
            frames_of(rig)
        with pytest.raises(DeviceDisconnected, match="unplugged"):
            rig.reconnect()
        with pytest.raises(DeviceDisconnected):
            frames_of(rig)
        rig.simulators.filter_cable.replug()
        rig.reconnect()
        for old, new in zip(before, frames_of(rig), strict=True):
            assert new.counts.mean() == pytest.approx(old.counts.mean(), rel=0.02)
    with pytest.raises(DeviceDisconnected, match="closed"):
        rig.reconnect()


def test_reconnecting_remembers_which_reply_is_still_owed(rig_of, tmp_path):
    with rig_of(SMALL, transcript=tmp_path / "wire.txt") as rig:
        rig.simulators.filter_cable.faults = WireFaults(lost=1)
        with pytest.raises(DeviceTimeout):
            frames_of(rig)
        rig.simulators.filter_cable.faults = WireFaults()
        sent = (tmp_path / "wire.txt").stat().st_size
        rig.reconnect()
    assert b"ldd:?" in (tmp_path / "wire.txt").read_bytes()[sent:].splitlines()[0]


def test_every_device_that_fails_is_named_and_none_is_replaced(rig_of, write, tmp_path):
    write(VOLTAGES, "tables/new.csv")
    text = (REAL + SUPPLY).replace('"sensicam"', '"sensicam"\ndll = "absent/sen_cam.dll"')
    text = text.replace('"COM3"', f"'{tmp_path / 'a'}'").replace('"simulated"', f"'{tmp_path / 'b'}'")
    for _ in range(2):  # The first try leaves no lock behind.
        with pytest.raises(DeviceDisconnected) as failure:
            rig_of(text)
        assert [line.split(":")[0] for line in str(failure.value).splitlines()[1:]] == [
            "Lamp",
            "Filter",
            "Camera",
        ]


def test_a_real_device_is_held_by_one_rig_and_runs_in_real_time(rig_of):
    with closing(SocketServer(Bench("kurios", clock=RealClock()).cable)) as server:
        text = SMALL.replace("d30x0", "kurios").replace('"simulated"', f'"{server.address}"')
        with rig_of(text) as rig:
            assert isinstance(rig.devices.clock, RealClock)
            with pytest.raises(BusyError, match="process"):
                rig_of(text.replace("TCPIP", "tcpip"))
            assert rig.devices.filter.start_tuning(700).wavelength_nm == 700


def test_an_error_puts_the_lamps_out(rig_of):
    with pytest.raises(KeyboardInterrupt), rig_of(SMALL + SUPPLY) as rig:
        rig.devices.lamp.switch(True)
        assert rig.light_path.lamp_on
        raise KeyboardInterrupt
    assert not rig.light_path.lamp_on


def test_leaving_python_puts_the_lamps_out(write):
    switches = []
    script = """
import pathlib, sys
from palmlab.rig import config
from palmlab.rig import opening
opening.open_rig(config.load_rig_file(pathlib.Path(sys.argv[1]))).devices.lamp.switch(True)
sys.exit(3)
"""
    with closing(SocketServer(Cable(SupplyFirmware(switches.append), RealClock()))) as server:
        rig_file = write(SMALL + SUPPLY.replace("simulated", server.address))
        assert subprocess.run([sys.executable, "-c", script, rig_file], timeout=120).returncode == 3
    assert switches[switches.index(True) :][-1] is False


def test_the_transcript_has_both_directions(rig_of, tmp_path):
    with rig_of(SMALL, transcript=tmp_path / "wire.txt") as rig:
        rig.devices.filter.start_tuning(430)
    text = (tmp_path / "wire.txt").read_text("utf-8")
    assert r"filter <- b'ld:1,900\r'" in text and r"ldd:900,900,900,900\r\n'" in text


@needs_pty
def test_micro_managers_demo_camera_with_a_filter_on_a_pty():
    pytest.importorskip("mm_test_adapters")
    with open_rig(load_rig_file(example_rigs()["micromanager-demo"])) as rig:
        assert rig.simulated and rig.light_path is None
        frames = frames_of(rig)
    assert [(frame.wavelength_nm, frame.counts.shape) for frame in frames] == [
        (700, (1002, 1004)),
        (960, (1002, 1004)),
    ]


@pytest.mark.parametrize(
    ("shape", "wavelengths_nm"),
    [
        ((3, 5), 366.551 + np.cumsum(np.random.default_rng(0).uniform(0.001, 2, 580))),
        ((1, 1), [550]),
        ((1100, 33), [2500, 400, 400.001]),
        ((2, 1300), [0.7, 0.5]),
    ],
)
def test_a_replay_gives_back_the_counts_exactly(shape, wavelengths_nm):
    values = np.random.default_rng(0).integers(0, 65536, (len(wavelengths_nm), *shape), np.uint16)
    values[0, 0, 0] = 65535
    values[-1] = values[0]  # Not a stale frame.
    rig, plan = open_replay_rig(ArrayCube(values, np.array(wavelengths_nm)), FastClock())
    with rig:
        frames = frames_of(rig, plan)
    assert rig.simulated
    assert [frame.wavelength_nm for frame in frames] == list(wavelengths_nm)
    np.testing.assert_array_equal([frame.counts for frame in frames], values)


def test_a_replay_keeps_the_exposures_that_the_camera_can_take():
    cube = ArrayCube(
        np.ones((3, 2, 2)), np.array([500, 600, 700]), exposures_s=np.array([0.029, 1e-5, np.nan])
    )
    rig, plan = open_replay_rig(cube, FastClock())
    with rig:
        assert [frame.exposure_s for frame in frames_of(rig, plan)] == [0.029, 0.001, 0.01]
