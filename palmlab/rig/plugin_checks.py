"""Holding a plug-in's device to its interface while it works, so that its mistakes spoil no cube."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from palmlab.core.bands import SAME_BAND_NM
from palmlab.core.errors import DeviceError, PalmlabError
from palmlab.devices import Camera, Exposure, TunableFilter, Tuning
from palmlab_drivers.settings import FilterSettings

_FILTER_FACTS = ("identity", "range_nm", "settling_s")
_CAMERA_FACTS = ("identity", "shape", "full_scale_counts", "exposure_range_s", "readout_s")


def open_checked(settings: Any, host: Any) -> Any:
    """Open a plug-in's device, with each method checked. Any fault is a `DeviceError` that names it."""
    kind = TunableFilter if isinstance(settings, FilterSettings) else Camera

    def call(method: Callable[..., Any], check: Callable[..., Any], *args: Any, **options: Any) -> Any:
        try:
            return check(method(*args, **options), *args)
        except PalmlabError:
            raise
        except (Exception, SystemExit) as error:
            raise DeviceError(
                f"The {settings.driver} driver failed ({type(error).__name__}: {error}).",
                "Check the device, and report this to the driver's author.",
            ) from error

    def described(device: Any, *_: Any) -> Any:
        _require(isinstance(device, kind), f"open gave no {kind.__name__}")
        facts = _CAMERA_FACTS if kind is Camera else _FILTER_FACTS
        if missing := [fact for fact in facts if not hasattr(device, fact)]:
            device.close()
            raise TypeError(f"its device has no {' or '.join(missing)}")
        return device

    device = call(settings.open, described, host)
    checks: dict[str, Callable[..., Any]] = {
        "read_frame": partial(_frame, device),
        "start_exposure": _exposure,
        "start_tuning": _tuning,
        "temperatures_c": lambda found: {str(name): float(celsius) for name, celsius in found.items()},
    }
    for name in vars(kind).keys() | {"temperatures_c", "close"}:
        if not name.startswith("_") and callable(method := getattr(device, name)):
            setattr(device, name, partial(call, method, checks.get(name, lambda result, *_: result)))
    return device


def _frame(camera: Camera, counts: Any, *_: Any) -> Any:
    shape, most = tuple(camera.shape), camera.full_scale_counts
    _require(isinstance(counts, np.ndarray) and counts.dtype == np.uint16, "its frame is not a uint16 array")
    _require(counts.shape == shape, f"its frame has the shape {counts.shape}, not {shape}")
    _require(counts.max() <= most, f"its frame has counts above {most}")
    return counts.copy()  # A maker's library may fill the same buffer again before this one is stored.


def _exposure(exposure: Any, *_: Any) -> Any:
    _require(isinstance(exposure, Exposure) and exposure.exposure_s > 0, f"it started {exposure!r}")
    return exposure


def _tuning(tuning: Any, asked_nm: float, *_: Any) -> Any:
    confirmed = isinstance(tuning, Tuning) and abs(tuning.wavelength_nm - asked_nm) <= SAME_BAND_NM
    _require(confirmed, f"asked for {asked_nm:g} nm, it gave {tuning!r}")
    return tuning


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
