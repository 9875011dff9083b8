"""Sweeping a palm into a spool. It is judged and stored in the background, while the rig goes on."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from palmlab.acquisition.sweep import SweepTiming, limit_s, sweep
from palmlab.analysis.judging import Judgement, judge, keep
from palmlab.core.cube import ArrayCube, Cube, CubeInfo
from palmlab.core.errors import Cancelled, PalmlabError, StorageError
from palmlab.core.labels import Hand, Label, check_count
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Frame, Plan
from palmlab.core.records import CubeRecord, utc_now
from palmlab.core.references import References
from palmlab.rig.opening import Rig
from palmlab.station.station import Station
from palmlab.storage.spool import SpoolWriter
from palmlab.study.folder import new_cube_id
from palmlab_calibration.calibration import Calibration

Sweeper = Callable[[Callable[[Frame], None]], SweepTiming]


@dataclass(frozen=True)
class Capture:
    """A sweep that is safe in its spool. The verdict comes first, and the stored cube a moment later."""

    label: Label
    timing: SweepTiming
    judged: Future[Judgement]
    stored: Future[CubeRecord]

    def record(self) -> CubeRecord:
        return self.stored.result()


def capture(
    station: Station,
    subject: str,
    hand: Hand,
    session: int,
    monitor: Monitor,
    bands_nm: Sequence[float] | None = None,
    *,
    uncalibrated: bool = False,
) -> Capture:
    """Sweep whatever is in view. A sweep that is cancelled or fails is kept, marked incomplete."""
    label = next_label(station, subject, hand, session)
    plan = station.prepare(monitor, bands_nm, uncalibrated=uncalibrated)
    calibration = None if uncalibrated else station.calibration

    def job(rig: Rig) -> Capture:
        info, references = describe(rig, plan, calibration, label)
        return spool_sweep(
            station, rig, info, references, hand_sweeper(station, rig, plan, calibration, monitor), monitor
        )

    return station.run(job)


def next_label(station: Station, subject: str, hand: Hand | None, session: int) -> Label:
    """No consent, no label, and so no capture."""
    subject = station.study.registry.volunteer(subject).subject
    waiting = station.last_samples.get((subject, hand, check_count(session, "The session")), 0)
    return Label(subject, hand, session, max(station.study.next_sample(subject, hand, session), waiting + 1))


def describe(
    rig: Rig, plan: Plan, calibration: Calibration | None, label: Label | None
) -> tuple[CubeInfo, References | None]:
    info = CubeInfo(
        origin="captured",
        simulated=rig.simulated,
        label=label,
        cube_id=new_cube_id(),
        created_utc=utc_now(),
        plan=plan,
        calibration_id=calibration.id if calibration else "",
        uncalibrated=calibration is None,
        full_scale_counts=rig.devices.camera.full_scale_counts,
        devices=rig.identities,
    )
    return info, calibration.references_for(plan) if calibration else None


def cube_of(frames: Sequence[Frame], info: CubeInfo, references: References | None) -> Cube:
    wavelengths_nm, exposures_s = np.array([(frame.wavelength_nm, frame.exposure_s) for frame in frames]).T
    return ArrayCube(
        np.stack([frame.counts for frame in frames]), wavelengths_nm, info, exposures_s, references
    )


def expected_sweep_s(rig: Rig, plan: Plan, calibration: Calibration | None) -> float:
    settling_s = calibration.settling_s if calibration else None
    if calibration and calibration.overlap:
        return limit_s(plan, rig.devices, settling_s)
    return sum(limit_s((step,), rig.devices, settling_s) for step in plan)


def hand_sweeper(
    station: Station, rig: Rig, plan: Plan, calibration: Calibration | None, monitor: Monitor
) -> Sweeper:
    """Refuses a sweep that would keep the hand under the lamps for too long."""
    station.hand_timer.place()
    station.hand_timer.require_time_for(expected_sweep_s(rig, plan, calibration), station.config.lamp.limit_s)
    station.restart_scene(rig)
    overlap, settling_s = (calibration.overlap, calibration.settling_s) if calibration else (False, None)
    return partial(sweep, plan, rig.devices, overlap=overlap, settling_s=settling_s, cancel=monitor.cancel)


def show_frame(station: Station, monitor: Monitor, frame: Frame, done: int, total: int) -> None:
    """Never raises: neither a cancellation nor a broken display may cost a frame that was taken."""
    station.frames.put(frame)
    try:
        if monitor.on_progress:
            monitor.on_progress(f"{frame.wavelength_nm:g} nm", done, total)
    except Exception:
        logging.getLogger(__name__).exception("Progress could not be shown")


def spool_sweep(
    station: Station,
    rig: Rig,
    info: CubeInfo,
    references: References | None,
    sweeper: Sweeper,
    monitor: Monitor,
) -> Capture:
    label, path = info.label, station.study.spool_path(info.cube_id)
    assert label is not None
    monitor.check()
    with SpoolWriter(path, info, rig.devices.camera.shape, references) as spool:
        station.last_samples[label.subject, label.hand, label.session] = label.sample

        def on_frame(frame: Frame) -> None:
            spool.append(frame)
            show_frame(station, monitor, frame, spool.frames, len(info.plan))

        try:
            timing = sweeper(on_frame)
        except BaseException as error:
            with suppress(StorageError):  # Without its ending it counts as interrupted, which is as safe.
                spool.finish("cancelled" if isinstance(error, Cancelled) else "failed", str(error))
            if not isinstance(error, StorageError):  # On a failing disk the spool waits for `check`.
                _hand_over(station, path)
            if isinstance(error, PalmlabError):
                error.args = (f"{error} The {spool.frames} frames taken are kept, marked incomplete.",)
            raise
    return Capture(label, timing, *_hand_over(station, path))


def _hand_over(station: Station, spool: Path) -> tuple[Future[Judgement], Future[CubeRecord]]:
    study, analyst = station.study, station.analyst
    judged = station.keeper.submit(analyst.run, partial(judge, study, spool))

    def store() -> CubeRecord:
        try:
            return keep(study, spool, judged.result(), analyst.run)
        except PalmlabError as error:
            raise StorageError(
                f"{error} The frames are kept in {spool}, and `palmlab check` or reopening the "
                "study stores them."
            ) from error

    return judged, station.keeper.submit(store)
