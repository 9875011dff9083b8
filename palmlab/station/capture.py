"""Sweeping a palm into a spool. It is judged and stored in the background, while the rig goes on."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TypeVar

from palmlab.acquisition.sweep import SweepTiming, limit_s, sweep
from palmlab.analysis.judging import Judgement, begin_judging
from palmlab.analysis.kept_galleries import load_ahead
from palmlab.core.bands import band_keys
from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import Cancelled, HandError, PalmlabError, Remedy, StorageError
from palmlab.core.labels import Hand, Label
from palmlab.core.monitor import BandTaken, Monitor
from palmlab.core.plan import Frame, Plan
from palmlab.core.records import CubeRecord
from palmlab.core.references import References
from palmlab.recognition.roi.extract import begin_extracting
from palmlab.recognition.roi.find import bands_to_locate
from palmlab.recognition.roi.movement import MovementWatch
from palmlab.rig.opening import Rig
from palmlab.station.cubes import cube_of, describe
from palmlab.station.operator import Operator
from palmlab.station.precheck import look_before_sweep
from palmlab.station.station import Station
from palmlab.storage.spool import SpoolWriter
from palmlab_calibration.calibration import Calibration

Result = TypeVar("Result")
Whose = tuple[str | None, Hand | None, int | None]  # The subject, hand and session, as far as known.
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
    operator: Operator,
    subject: str,
    hand: Hand,
    session: int,
    monitor: Monitor,
    bands_nm: Sequence[float] | None = None,
    *,
    uncalibrated: bool = False,
) -> Capture:
    """Light the lamps, have the hand placed, and sweep it into a spool.

    Raise `InputError` with no consent or too little time under the lamps, and `CalibrationError` with no
    fresh calibration. For an operator who is there, raise `HandError` as soon as the cube could not pass.
    A sweep that is cancelled or fails raises too, and is kept, marked incomplete.
    """
    label = station.keeper.next_label(subject, hand, session)
    plan = station.prepare(monitor, bands_nm, uncalibrated=uncalibrated)
    calibration = None if uncalibrated else station.calibration

    watch: MovementWatch | None = None

    def check() -> None:
        nonlocal watch
        if operator.stops_early and calibration:
            fault, placement = look_before_sweep(station, label, calibration, operator.seen, monitor)
            if fault and not operator.overrides(fault):
                raise HandError(fault, Remedy.PLACE_AGAIN)
            watch = MovementWatch(placement, calibration.references_for(plan)) if placement else None

    def take(rig: Rig, sweeper: Sweeper) -> Capture:
        sweeper = partial(_until_moved, sweeper, watch, len(plan)) if watch else sweeper
        return spool_sweep(station, rig, *describe(rig, plan, calibration, label), sweeper, monitor)

    station.lamps.seat((label.subject, session))
    return _sweep_hand(
        station, operator, (label.subject, hand, session), plan, calibration, monitor, take, check
    )


def _until_moved(
    sweeper: Sweeper, watch: MovementWatch, bands: int, on_frame: Callable[[Frame], None]
) -> SweepTiming:
    numbers = count()

    def watched(frame: Frame) -> None:
        on_frame(frame)
        if (band := next(numbers)) < bands - 1 and watch.moved_too_far(frame.counts, band):
            raise HandError(
                "The hand moved, so the sweep was stopped.", "Keep it still until the sweep ends."
            )

    return sweeper(watched)


def sweep_to_cube(
    station: Station,
    operator: Operator,
    whose: Whose,
    plan: Plan,
    calibration: Calibration | None,
    monitor: Monitor,
    *,
    during: Callable[[Rig], AbstractContextManager[object]] = nullcontext,
    for_analyst: bool = False,
) -> Cube:
    """Sweep a hand that is no volunteer's visit into memory, `during` some state of the rig.

    If it is `for_analyst`, that begins on the first frames.
    """

    def take(rig: Rig, sweeper: Sweeper) -> Cube:
        frames, described = list[Frame](), describe(rig, plan, calibration, None)

        def on_frame(frame: Frame) -> None:
            frames.append(frame)
            _show_frame(station, monitor, frame, len(frames), len(plan))
            if for_analyst and _can_begin(plan, len(frames)):
                station.keeper.ahead(partial(begin_extracting, cube_of(frames, *described)))

        with during(rig):
            sweeper(on_frame)
        return cube_of(frames, *described)

    station.lamps.seat(None)
    return _sweep_hand(station, operator, whose, plan, calibration, monitor, take)


def _sweep_hand(
    station: Station,
    operator: Operator,
    whose: Whose,
    plan: Plan,
    calibration: Calibration | None,
    monitor: Monitor,
    take: Callable[[Rig, Sweeper], Result],
    check: Callable[[], None] = lambda: None,
) -> Result:
    """Run `take` on the device thread, with the lamps warm and the hand in place for long enough."""
    lamps, sweep_s = station.lamps, expected_sweep_s(station.rig, plan, calibration)
    overlap, settling_s = (calibration.overlap, calibration.settling_s) if calibration else (False, None)

    def job(rig: Rig) -> Result:
        def sweeper(on_frame: Callable[[Frame], None]) -> SweepTiming:
            def while_lit(frame: Frame) -> None:
                lamps.require_on()  # A frame that was taken in the dark must not complete a cube.
                on_frame(frame)

            rig.restart_scene()
            return sweep(
                plan, rig.devices, while_lit, overlap=overlap, settling_s=settling_s, cancel=monitor.cancel
            )

        lamps.require_on()
        lamps.require_time_for(sweep_s)
        return take(rig, sweeper)

    operator.before_lighting(station, sweep_s)
    if sweep_s > lamps.config.limit_s:
        lamps.require_time_for(sweep_s)
    station.switch_lamps_on(monitor)
    try:
        operator.place_hand(station, *whose)
        lamps.hand_placed()
        lamps.require_on()
        check()
        return station.run(job)
    finally:
        operator.lift_hand(station)


def expected_sweep_s(rig: Rig, plan: Plan, calibration: Calibration | None) -> float:
    """Return how long the rig needs for this plan."""
    settling_s = calibration.settling_s if calibration else None
    if calibration and calibration.overlap and not rig.devices.camera.free_running:
        return limit_s(plan, rig.devices, settling_s)
    return sum(limit_s((step,), rig.devices, settling_s) for step in plan)


def _can_begin(plan: Plan, frames: int) -> bool:
    """Whether the palm can be located from this frame on, with more to come."""
    return frames == bands_to_locate([step.wavelength_nm for step in plan]) < len(plan)


def _show_frame(station: Station, monitor: Monitor, frame: Frame, done: int, total: int) -> None:
    """Show a sweep's frame. Never raise: neither a cancel nor a broken display may cost a frame."""
    station.frames.put(frame)
    try:
        monitor.show(BandTaken(f"{frame.wavelength_nm:g} nm", done, total))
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
    """Write each frame of a sweep to a new spool, and hand the spool to the keeper however the sweep ends."""
    label, path = info.label, station.study.spool_path(info.cube_id)
    assert label is not None
    judged = info.origin == "captured" and not info.uncalibrated
    monitor.check()
    with SpoolWriter(path, info, rig.devices.camera.shape, references) as spool:
        station.keeper.reserve(label)
        if judged:
            bands_nm = band_keys(step.wavelength_nm for step in info.plan)
            station.keeper.ahead(partial(load_ahead, station.study, bands_nm))

        def on_frame(frame: Frame) -> None:
            spool.append(frame)
            if judged and _can_begin(info.plan, spool.frames):
                station.keeper.ahead(partial(begin_judging, path))
            _show_frame(station, monitor, frame, spool.frames, len(info.plan))

        try:
            timing = sweeper(on_frame)
        except BaseException as error:
            with suppress(StorageError):  # Without its ending it counts as interrupted, which is as safe.
                spool.finish("cancelled" if isinstance(error, Cancelled) else "failed", str(error))
            if not isinstance(error, StorageError):  # On a failing disk the spool waits for `check`.
                station.keeper.hand_over(path)
            if isinstance(error, PalmlabError):
                taken = "one frame taken is" if spool.frames == 1 else f"{spool.frames} frames taken are"
                error.cause += f" The {taken} kept, marked incomplete."
            raise
    return Capture(label, timing, *station.keeper.hand_over(path))
