"""A cube's description as JSON, the same in spools, cube files and exports."""

import json
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from palmlab.core.arrays import Floats
from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import InputError
from palmlab.core.labels import parse_subject

if TYPE_CHECKING:
    from pydantic import TypeAdapter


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
    """Parse a description, ignoring unknown keys. Raise `ValueError` or `TypeError` for a wrong value."""
    described = dict(json.loads(text))
    described["plan"] = [{"wavelength_nm": nm, "exposure_s": s} for nm, s in described.get("plan", ())]
    # Only JSON is checked strictly, but pydantic's parser refuses the stray bytes of a file's name.
    _validator().validate_json(
        json.dumps([described], ensure_ascii=False).encode(errors="replace"), strict=True
    )
    (info,) = _validator().validate_python([described])
    try:
        if info.label:
            parse_subject(info.label.subject)
    except InputError as error:
        raise ValueError("its label holds no valid ID") from error
    return info


@cache
def _validator() -> "TypeAdapter[list[CubeInfo]]":
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(list[CubeInfo], config=ConfigDict(allow_inf_nan=False))  # A dataclass takes none.
