"""Take a plan's frames as fast as the rig allows, each at a confirmed and settled wavelength."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from palmlab.acquisition.delivery import Delivery
from palmlab.core.errors import DeviceError, InputError
from palmlab.core.plan import Frame, Plan, Step
from palmlab.devices import Devices


@dataclass(frozen=True)
class SweepTiming:
    """How long a sweep took, and the least that the rig allows."""

    sweep_s: float  # From the first tune to the last frame in hand.
    limit_s: float


def limit_s(plan: Plan, devices: Devices, settling_s: float | None = None) -> float:
    """One settling, every exposure, the longer of settling and readout between bands, and one readout.

    Settling includes the wire's time, and readout the frames that the camera is set to discard.
    """
    if not plan:
        return 0.0
    camera = devices.camera
    tunes_s = [devices.filter.wire_s + _settling_s(step, devices, settling_s) for step in plan]
    total_s = tunes_s[0] + sum(step.exposure_s for step in plan) + camera.readout_s
    for (before, step), tune_s in zip(pairwise(plan), tunes_s[1:], strict=True):
        discards = camera.discard_frames if step.exposure_s != before.exposure_s else 0
        total_s += max(tune_s, camera.readout_s + discards * (step.exposure_s + camera.readout_s))
    return total_s


def sweep(
    plan: Plan,
    devices: Devices,
    on_frame: Callable[[Frame], None],
    *,
    overlap: bool = False,
    settling_s: float | None = None,
    cancel: threading.Event | None = None,
) -> SweepTiming:
    """Call `on_frame` on another thread for each frame, in order, before returning or raising.

    `settling_s` is the wait for steps that have none of their own, and by default the filter's.
    With `overlap` the filter moves on during readout, which only a calibration can prove safe.
    Every frame carries the temperatures read at the start of the sweep.
    """
    if not plan:
        raise InputError("There are no bands to capture.", "Choose at least one.")
    tunable, camera, clock = devices.filter, devices.camera, devices.clock
    tunable.check_range(step.wavelength_nm for step in plan)
    camera.check_exposures(step.exposure_s for step in plan)
    overlap = overlap and not camera.free_running

    with Delivery(on_frame) as delivery:
        start_s = clock.now_s()
        clock.wait_until(start_s, cancel)
        upcoming = tunable.tune(plan[0].wavelength_nm, cancel)
        temperatures_c = _temperatures_c(devices)  # The first settling is the one idle moment.
        for step, following in zip(plan, (*plan[1:], None), strict=True):
            tuning = upcoming
            camera.prepare(step.exposure_s, cancel)
            clock.wait_until(tuning.moving_since_s + _settling_s(step, devices, settling_s), cancel)
            delivery.check()
            exposure = camera.start_exposure(step.exposure_s)
            tuning_error = None
            if following and overlap:
                camera.wait_for_exposure(exposure, cancel)
                try:
                    upcoming = tunable.tune(following.wavelength_nm, cancel)
                except DeviceError as error:
                    tuning_error = error  # The frame on the sensor is good; save it first.
            counts = camera.read_frame(cancel)
            end_s, time_s = clock.now_s(), exposure.started_s - start_s
            delivery.put(Frame(counts, tuning.wavelength_nm, exposure.exposure_s, time_s, temperatures_c))
            if tuning_error:
                raise tuning_error
            if following and not overlap:
                upcoming = tunable.tune(following.wavelength_nm, cancel)
    return SweepTiming(end_s - start_s, limit_s(plan, devices, settling_s))


def _settling_s(step: Step, devices: Devices, usual_s: float | None) -> float:
    return next(s for s in (step.settling_s, usual_s, devices.filter.settling_s) if s is not None)


def _temperatures_c(devices: Devices) -> dict[str, float]:
    temperatures_c: dict[str, float] = {}
    for device in (devices.filter, devices.camera):
        with suppress(DeviceError):  # No cube is worth losing for a thermometer.
            temperatures_c.update(device.temperatures_c())
    return temperatures_c
