"""Kill a process that spools and commits, at a random moment, and check what it left.

The tests do it a few times. For more: python -m tests.storage.killing 200
"""

import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from palmlab.core.plan import Step
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.storage.spool import SpoolWriter, TornSpoolError, read_spool
from tests.storage import samples

SHAPE = (500, 530)
PLAN = tuple(Step(420.0 + 10 * index, 0.01) for index in range(12))


def capture_forever(folder, acknowledged, started):
    frames = [samples.frame(index, SHAPE, PLAN) for index in range(len(PLAN))]
    info = replace(samples.INFO, plan=PLAN)
    started.send(True)
    for number in range(1000):
        spool = folder / f"{number}.spool"
        with SpoolWriter(spool, info, SHAPE, samples.references(len(PLAN), 40)) as writer:
            for frame in frames:
                writer.append(frame)
                acknowledged.value += 1
            writer.finish("completed")
        with read_spool(spool) as cube:
            write_cube(spool.with_suffix(".h5"), cube)
        spool.unlink()


def kill_and_check(folder, after_s):
    """Returns what the process was doing."""
    context = multiprocessing.get_context("spawn")
    acknowledged, (waiting, started) = context.RawValue("i"), context.Pipe(duplex=False)
    process = context.Process(target=capture_forever, args=(folder, acknowledged, started))
    process.start()
    try:
        assert waiting.poll(60)
        time.sleep(after_s)
        assert process.is_alive()
    finally:
        process.kill()
        process.join()
    doing = "between captures"
    for spool in folder.glob("*.spool"):
        try:
            with read_spool(spool) as cube:
                doing = "committing" if cube.info.complete else "spooling"
                if not spool.with_suffix(".h5").exists():
                    write_cube(spool.with_suffix(".h5"), cube)
        except TornSpoolError:
            doing = "writing the header"
    kept = 0
    for path in folder.glob("*.h5"):
        with CubeFile(path) as cube:
            kept += cube.shape[0]
            assert cube.info.complete == (cube.shape[0] == len(PLAN))
            for index in range(cube.shape[0]):
                assert cube.wavelengths_nm[index] == PLAN[index].wavelength_nm
                assert np.array_equal(cube.band(index), samples.counts(SHAPE, index))
    assert acknowledged.value <= kept <= acknowledged.value + 1
    return doing


if __name__ == "__main__":
    moments, tally = random.Random(0), Counter()
    for _ in range(int(sys.argv[1])):
        with tempfile.TemporaryDirectory() as scratch:
            tally[kill_and_check(Path(scratch), moments.uniform(0, 0.25))] += 1
    print(f"No acknowledged frame lost and no short cube marked complete. Killed while: {dict(tally)}")
