"""Spooling, committing and reading the simulated rig's full-size cube of a hand, against plain h5py."""

import os
import sys
import tempfile
import time
import timeit
import tracemalloc
from pathlib import Path

import h5py
import numpy as np

from benchmarks.measure import compare, duration
from benchmarks.sweep import calibrate
from palmlab.acquisition.sweep import sweep
from palmlab.core.clock import FastClock
from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.plan import PAPER_BANDS_NM
from palmlab.rig.config import load_rig_file
from palmlab.rig.install import example_rigs
from palmlab.rig.opening import open_rig
from palmlab.storage.cube_file import CubeFile, write_cube, write_unverified
from palmlab.storage.manifest import read_manifest
from palmlab.storage.spool import SpoolWriter, read_spool
from palmlab.storage.tables import write_table
from palmlab_simulators.hand.roi_cube import roi_cube
from palmlab_simulators.hand.scene import HandScene

PALM = np.s_[450:850], np.s_[300:700]


def best_s(work, repeats=5):
    """By the clock, or with `--cpu` in the CPU time of all threads, which a busy machine disturbs less."""
    return min(
        timeit.repeat(
            work,
            number=1,
            repeat=repeats,
            timer=time.process_time if "--cpu" in sys.argv else time.perf_counter,
        )
    )


def capture():
    config = load_rig_file(example_rigs()["simulated"])
    calibration, frames = calibrate(config), []
    plan = calibration.plan()
    with open_rig(config, clock=FastClock()) as rig:
        rig.light_path.show(HandScene("benchmark", "right", 1, 1))
        sweep(plan, rig.devices, frames.append, settling_s=calibration.settling_s)
    return plan, frames, calibration.references_for(plan)


def spool(path, plan, frames, references):
    path.unlink(missing_ok=True)
    with SpoolWriter(path, CubeInfo(simulated=True, plan=plan), frames[0].counts.shape, references) as writer:
        for frame in frames:
            writer.append(frame)
        writer.finish("completed")


def bare_spool(path, frames):
    with path.open("wb", buffering=0) as file:
        for frame in frames:
            file.write(frame.counts.data)
            os.fsync(file.fileno())
    path.unlink()


def commit(spool_path, path):
    with read_spool(spool_path) as cube:
        write_cube(path, cube)


def h5py_write(path, values):
    chunks = (1, *(min(side, 256) for side in values.shape[1:]))
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=values, chunks=chunks, shuffle=True, compression=1)


def h5py_read(path):
    with h5py.File(path) as file:
        return file["cube"][:]


def read(path, *window):
    with CubeFile(path) as cube:
        return [cube.band(index, *window) for index in range(cube.shape[0])]


def peak_mb(work):
    tracemalloc.start()
    work()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def full_size(folder):
    plan, frames, references = capture()
    values = np.array([frame.counts for frame in frames])
    cube = ArrayCube(values, PAPER_BANDS_NM, references=references)
    spooled, ours, plain = folder / "a.spool", folder / "ours.h5", folder / "plain.h5"
    compare(
        "Spooling a frame",
        best_s(lambda: spool(spooled, plan, frames, references), 3) / len(frames),
        "write and fsync, with no checksum",
        best_s(lambda: bare_spool(folder / "bare", frames), 3) / len(frames),
    )
    compare(
        "Writing a cube (target: 3x)",
        best_s(lambda: write_unverified(ours, cube, ours)),
        "h5py gzip 1 + shuffle",
        best_s(lambda: h5py_write(plain, values)),
    )
    commit_s = best_s(lambda: commit(spooled, ours))
    print(
        f"Commit from the spool, with read-back and SHA-256: {duration(commit_s)} (target: at most 2 s), "
        f"allocating at most {peak_mb(lambda: commit(spooled, ours)):.0f} MB"
    )
    print(
        f"The whole file is {values.nbytes / ours.stat().st_size:.2f}x smaller than raw (target: 1.9x); "
        f"h5py gzip 1 + shuffle, pixels only: {values.nbytes / plain.stat().st_size:.2f}x"
    )
    whole_s = best_s(lambda: h5py_read(ours))
    compare("Reading a 400x400 palm", best_s(lambda: read(ours, *PALM)), "h5py, the whole cube", whole_s)
    compare("Reading the whole cube", best_s(lambda: read(ours)), "h5py", whole_s)

    spool(spooled, plan * 10, frames * 10, references.select(list(range(len(plan))) * 10))
    tenfold_s = best_s(lambda: commit(spooled, ours), 1)
    print(
        f"Commit of ten times the bands: {duration(tenfold_s)}, {tenfold_s / commit_s:.1f}x the time, "
        f"allocating at most {peak_mb(lambda: commit(spooled, ours)):.0f} MB"
    )


def small(folder, name, cube):
    ours, plain, values = folder / "small.h5", folder / "plain.h5", cube.array()
    compare(
        f"Committing {name}",
        best_s(lambda: write_cube(ours, cube), 31),
        "h5py gzip 1 + shuffle, with no sync or read-back",
        best_s(lambda: h5py_write(plain, values), 31),
    )
    compare(
        f"Reading {name}",
        best_s(lambda: read(ours), 31),
        "h5py, pixels only",
        best_s(lambda: h5py_read(ours), 31),
    )


def manifest_s(folder, rows):
    listed = ([f"{row // 12}/{row}.png", row // 12, 1, row % 12] for row in range(rows))
    write_table(folder / "manifest.csv", ["path", "subject", "session", "sample"], listed)
    return best_s(lambda: read_manifest(folder / "manifest.csv"), 3)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        full_size(folder)
        rois = roi_cube("benchmark", "right", 1, 1, PAPER_BANDS_NM)
        small(folder, "69x128x128 uint16", rois)
        small(folder, "1x128x128 uint8", ArrayCube((rois.array()[:1] >> 4).astype(np.uint8), [420]))
        usual_s, tenfold_s = manifest_s(folder, 6000), manifest_s(folder, 60_000)
        print(f"A manifest of 6,000 rows: {duration(usual_s)}; of 60,000: {tenfold_s / usual_s:.1f}x that")


if __name__ == "__main__":
    main()
