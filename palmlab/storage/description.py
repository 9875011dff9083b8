"""A cube's description as JSON, the same in spools, cube files and exports."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar, get_args

from palmlab.core.arrays import Floats
from palmlab.core.cube import Cube, CubeInfo, Ending
from palmlab.core.errors import InputError
from palmlab.core.labels import HANDS, Label, parse_subject
from palmlab.core.plan import Step
from palmlab.core.records import Origin

T = TypeVar("T")

_CHOICES = {"origin": get_args(Origin), "ending": get_args(Ending), "values": ("counts", "reflectance")}
_DEFAULTS = {item.name: getattr(CubeInfo(), item.name) for item in fields(CubeInfo)}


class RecordedCube(Cube):
    """A cube that may know when each frame was taken, and how warm the rig was."""

    times_s: Floats | None = None
    temperatures_c: tuple[Mapping[str, float], ...] = ()


def info_to_json(info: CubeInfo) -> str:
    """Return a description as one line of JSON."""
    label = info.label
    described = vars(info) | {
        "label": label and vars(label),
        "plan": [[float(step.wavelength_nm), float(step.exposure_s)] for step in info.plan],
        "devices": dict(info.devices),
    }
    return json.dumps(described, default=lambda numpy_scalar: numpy_scalar.item())


def info_from_json(text: str | bytes) -> CubeInfo:
    """Parse a description. Raise ValueError, TypeError or KeyError if a known key has a wrong value."""
    described = {key: value for key, value in _checked(json.loads(text), dict).items() if key in _DEFAULTS}
    for key, value in described.items():
        if key in _CHOICES and value not in _CHOICES[key]:
            raise ValueError(f"{str(value)[:80]!r} is no {key}")
        if isinstance(_DEFAULTS[key], bool | str):
            _checked(value, type(_DEFAULTS[key]))
    if described.get("full_scale_counts") is not None:
        _checked(described["full_scale_counts"], int)
    if described.get("label") is not None:
        described["label"] = _label(described["label"])
    described["plan"] = tuple(Step(_finite(nm), _finite(s)) for nm, s in described.get("plan", ()))
    devices = _checked(described.get("devices", {}), dict)
    described["devices"] = {name: str(identity) for name, identity in devices.items()}
    return CubeInfo(**described)


def _label(described: Any) -> Label:
    if described["hand"] not in (*HANDS, None):
        raise ValueError("its label names no hand")
    try:
        subject = parse_subject(described["subject"])
    except InputError as error:
        raise ValueError("its label holds no valid ID") from error
    return Label(
        subject,
        described["hand"],
        _checked(described["session"], int),
        _checked(described["sample"], int),
    )


def _checked(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{str(value)[:80]!r} stands where a {kind.__name__} belongs")
    return value


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError("its plan holds a value that is not finite")
    return float(value)
