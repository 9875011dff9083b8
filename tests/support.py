"""Small studies, and the command line, for the tests that go through whole workflows."""

import json
import os
import random
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import typer.testing
from filelock import FileLock
from typer.testing import CliRunner

from palmlab.cli.main import app
from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.station.calibrate import calibrate
from palmlab.station.capture import capture
from palmlab.station.station import Station
from palmlab.study.folder import StudyFolder
from palmlab.study.rig_file import create_study
from palmlab.study.volunteers import enrol

BANDS_NM = (580.0, 700.0, 760.0, 880.0, 960.0, 1040.0)
SMALL_RIG = f"""
[filter]
driver = "d30x0"
port = "simulated"
settling_s = 0.01
[camera]
driver = "sensicam"
simulated = true
readout_s = 0.005
[sweep]
bands_nm = {list(BANDS_NM)}
[simulator]
sensor_shape = [400, 400]
"""
PALMLAB = [sys.executable, "-m", "palmlab"]
# The runner would build every command again for each call, which takes longer than most of them.
typer.testing._get_command = cache(typer.testing._get_command)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def palmlab(*arguments):
    """Run a command in this process."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout, result.stderr)


def ok(*arguments):
    """The JSON of a command that must succeed."""
    outcome = palmlab(*arguments, "--json")
    assert outcome.status == 0, outcome.err
    return outcome.json


def refused(*arguments):
    """The message of a command that must fail cleanly."""
    outcome = palmlab(*arguments, "--json")
    assert outcome.status == 1, outcome.out + outcome.err
    assert isinstance(outcome.json, dict)
    assert "Traceback" not in outcome.err
    assert "a fault of its own" not in outcome.err
    return outcome.err


def start(*arguments, **options):
    """Run a command in a process of its own."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*PALMLAB, *map(str, arguments)], text=True, **pipes | options)


def calibrated_study(folder, rig=SMALL_RIG):
    rig_file = Path(folder).with_suffix(".toml")
    rig_file.write_text(rig, "utf-8")
    study = create_study(folder, rig_file)
    with Station(study, real_time=False) as station:
        calibrate(station, SimulatedOperator(), Monitor())
    return study


def showing(station, *shown, **scene):
    """A simulated operator, whose pose depends only on how many frames and cubes have been taken."""
    poses = random.Random(f"{station.frames.frames_put} {len(station.study.registry.cubes())}")
    return SimulatedOperator(*shown, poses=poses, **scene)


def take(station, subject, hand, session, monitor=None, *, shown=(), bands_nm=None, **scene):
    operator = showing(station, *shown, **scene)
    return capture(station, operator, subject, hand, session, monitor or Monitor(), bands_nm).record()


def captured_study(folder):
    """Two volunteers, with two cubes of each hand from their first visit."""
    study = calibrated_study(folder)
    with Station(study, real_time=False) as station:
        for subject in ("Va-7731", "Vb-5519"):
            enrol(study, subject, "v1")
            for hand in ("left", "left", "right", "right"):
                assert take(station, subject, hand, 1).verdict == "pass"


def copy_of(make, tmp_path_factory, folder):
    """Make a study once for the whole run, whichever worker asks first, and give each test its own copy."""
    base = tmp_path_factory.getbasetemp()
    master = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / make.__name__
    with FileLock(master.with_suffix(".lock")):
        if not master.with_suffix(".done").exists():
            shutil.rmtree(master, ignore_errors=True)
            make(master)
            master.with_suffix(".done").touch()
    return StudyFolder.open(shutil.copytree(master, folder))


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())
