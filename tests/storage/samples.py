"""Small cubes and spools for the storage tests."""

from dataclasses import replace

import numpy as np

from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.labels import Label
from palmlab.core.plan import Frame, Step
from palmlab.core.references import References
from palmlab.storage.spool import SpoolWriter

SHAPE = (20, 24)
INFO = CubeInfo(
    origin="captured",
    simulated=True,
    label=Label("Zoë 007", "left", 2, 3),
    cube_id="c0ffee",
    created_utc="2027-01-02T03:04:05Z",
    cropped=True,
    plan=(Step(420.0, 0.25), Step(700.1, 1 / 30), Step(1100.0, 1.5)),
    calibration_id="cal-1",
    uncalibrated=True,
    full_scale_counts=4095,
    devices={"camera": 'a "camera" & <b>{braces}</b>\nbands = 1; 100% µ', "filter": "=1+1"},
    source="../ä.hdr",
)


def counts(shape, seed=0, dtype=np.uint16):
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return random.normal(0, 100, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype.name, endpoint=True).astype(dtype)


def references(bands=3, side=3):
    dark = np.random.default_rng(1).uniform(60, 70, (bands, side, side)).astype(np.float32)
    return References(dark, dark * 50, 8, np.array([[1, 2], [5, 7]]))


def cube(dtype=np.uint16, shape=SHAPE, **changes):
    steps = INFO.plan
    return ArrayCube(
        counts((len(steps), *shape), dtype=dtype),
        [step.wavelength_nm for step in steps],
        replace(INFO, **changes),
        np.array([step.exposure_s for step in steps]),
        references(),
    )


def frame(index, shape=SHAPE, plan=INFO.plan):
    step = plan[index]
    return Frame(counts(shape, index), step.wavelength_nm, step.exposure_s, index / 8, {"ccd": -12.0 + index})


def write_spool(path, frames=3, ending=None, reason=""):
    with SpoolWriter(path, INFO, SHAPE, references()) as writer:
        for index in range(frames):
            writer.append(frame(index))
        if ending:
            writer.finish(ending, reason)
    return path


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)
