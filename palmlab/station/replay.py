"""Sending a stored cube through the simulators and the real drivers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from palmlab.acquisition.sweep import sweep
from palmlab.analysis.enrolled import give_wavelengths, usable_cubes
from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.core.arrays import Array
from palmlab.core.bands import band_keys, require_bands, require_distinct
from palmlab.core.cube import ArrayCube, Cube
from palmlab.core.errors import InputError
from palmlab.core.labels import Hand
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Plan
from palmlab.core.records import bands_in
from palmlab.recognition.roi.resample import finite
from palmlab.rig.replay import open_replay_rig
from palmlab.station.capture import Capture, spool_sweep
from palmlab.station.cubes import describe
from palmlab.station.station import Station
from palmlab.storage.content_digest import content_digest
from palmlab.storage.formats.opening import open_cube
from palmlab.study.folder import StudyFolder

# A filter must be told some wavelength, even for an image that nobody has named one for.
NOMINAL_BAND_NM = 760.0
_MOST_COUNTS = np.iinfo(np.uint16).max


def replay(
    station: Station,
    path: Path,
    subject: str,
    hand: Hand | None,
    session: int,
    monitor: Monitor,
    bands_nm: Sequence[float] | None = None,
    wavelength_nm: float | None = None,
) -> Capture:
    """Store a copy with the source's counts exactly. It is never analysed, and is erased with its source.

    Values that no camera could give (fractions, or past 0-65535) are scaled to that range, as the copy says.
    """
    label = station.keeper.next_label(subject, hand, session)
    analyst = station.keeper.analyst()
    cube, never_taken = _load(station.study, Path(path), bands_nm, wavelength_nm)
    analyst.wait_until_ready(monitor)

    def job() -> Capture:
        rig, plan = open_replay_rig(cube, station.new_clock())
        with rig:
            info, _ = describe(rig, plan, None, label)
            kept = ("cropped", "calibration_id", "uncalibrated", "full_scale_counts", "source")
            info = replace(info, origin="replayed", **{name: getattr(cube.info, name) for name in kept})
            # The copy of a short cube is short too: its plan keeps the steps that were never taken.
            info = replace(info, plan=plan + never_taken, devices={**info.devices, **cube.info.devices})
            last = len(plan) - 1
            references = cube.references and cube.references.select(
                [min(i, last) for i in range(len(info.plan))]
            )
            sweeper = partial(sweep, plan, rig.devices, overlap=True, cancel=monitor.cancel)
            return spool_sweep(station, rig, info, references, sweeper, monitor)

    return station.run_without_rig(job)


def _load(
    study: StudyFolder, path: Path, bands_nm: Sequence[float] | None, wavelength_nm: float | None
) -> tuple[Cube, Plan]:
    with open_cube(path) as source:
        with_pixel_references(source, path, study)
        if not source.shape[0]:
            raise InputError(f"{path} holds no frames, so there is nothing to replay.")
        if not any(bands_in(usable_cubes(study))):
            wavelength_nm = wavelength_nm or NOMINAL_BAND_NM
        give_wavelengths(study, source, path, wavelength_nm)
        keys = band_keys(source.wavelengths_nm)
        require_distinct(keys, path)
        bands = [keys.index(nm) for nm in (require_bands(bands_nm, keys, str(path)) if bands_nm else keys)]
        counts, scaling = _as_counts(np.stack([source.band(band) for band in bands]))
        info = replace(source.info, source=_source_id(study, source) or path.name, devices=scaling)
        if scaling:
            info = replace(info, full_scale_counts=None)
        cube = ArrayCube(
            counts,
            source.wavelengths_nm[bands],
            info,
            None if source.exposures_s is None else source.exposures_s[bands],
            None if scaling else source.references and source.references.select(bands),
        )
    return cube, () if info.complete else info.plan[len(keys) :] or info.plan[-1:]


def _source_id(study: StudyFolder, source: Cube) -> str | None:
    """The cube of this study that the file is, or has the values of."""
    if study.registry.cubes(cube_id=source.info.cube_id):
        return source.info.cube_id
    return study.registry.cube_with_digest(content_digest(source))


def _as_counts(values: Array) -> tuple[Array, dict[str, str]]:
    values = np.stack([finite(band) for band in values]) if not np.isfinite(values).all() else values
    low, high = float(values.min()), float(values.max())
    if low >= 0 and high <= _MOST_COUNTS and (values.dtype.kind in "iu" or (values % 1 == 0).all()):
        return values.astype(np.uint16, copy=False), {}
    low = min(low, 0.0)
    step = (high - low) / _MOST_COUNTS or 1.0
    counts = np.stack([np.rint((band.astype(np.float64) - low) / step).astype(np.uint16) for band in values])
    return counts, {"replay scaling": f"source value = {low!r} + {step!r} * counts"}
