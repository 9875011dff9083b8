"""Kill a capturing palmlab at a random moment, and see what the next one finds."""

import subprocess
import sys
import time
import zlib
from collections import defaultdict
from pathlib import Path

from palmlab.analysis.opening import open_study
from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.station.capture import capture
from palmlab.station.station import Station
from palmlab.storage.cube_file import CubeFile
from palmlab.study.folder import StudyFolder


def capture_forever(folder, subject, session):
    """Prints each frame as it is acknowledged. Sweeps overlap the commits before them."""
    with Station(StudyFolder.open(folder)) as station:
        station.prepare(Monitor())
        station.frames.put = lambda frame: print(
            sample, frame.wavelength_nm, zlib.crc32(frame.counts), flush=True
        )
        print("ready", flush=True)
        for sample in range(1, 1000):  # noqa: B007
            capture(station, SimulatedOperator(), subject, "left", session, Monitor())


def kill_and_recover(folder, subject, session, after_s, bands):
    """Returns the frames acknowledged, the cubes found whole, and those found incomplete."""
    command = [sys.executable, "-m", "tests.studies.killing", str(folder), subject, str(session)]
    root = Path(__file__).parents[2]
    with subprocess.Popen(
        command, cwd=root, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout.readline() == "ready\n"
        time.sleep(after_s)
        child.kill()
        # The pipe closes only when the analyst has gone too.
        lines = [line.split() for line in child.stdout if line.endswith("\n")]
    acknowledged = defaultdict(list)
    for sample, wavelength_nm, crc in lines:
        acknowledged[int(sample)].append((float(wavelength_nm), int(crc)))

    study, recovery = open_study(folder)
    assert not recovery.problems
    assert not study.spools()
    records = {record.sample: record for record in study.registry.cubes(subject) if record.session == session}
    assert set(acknowledged) <= set(records)
    assert len(list(study.cubes_folder.iterdir())) == len(study.registry.cubes())
    for sample, record in records.items():
        with CubeFile(study.cube_path(record.cube_id)) as cube:
            stored = [
                (nm, zlib.crc32(cube.band(band).tobytes())) for band, nm in enumerate(cube.wavelengths_nm)
            ]
            assert stored[: len(acknowledged[sample])] == acknowledged[sample]
            assert cube.info.complete == record.complete == (len(stored) == bands)
    whole = sum(record.complete for record in records.values())
    return len(lines), whole, len(records) - whole


if __name__ == "__main__":
    capture_forever(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
