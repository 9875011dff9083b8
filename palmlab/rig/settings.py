"""The kinds of value in a rig file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

PATH_KEYS = ("voltage_table", "dll", "config_file", "adapter_folder")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_max_length=1000)


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _beside_rig_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / str(path).replace("\\", "/")).absolute()


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Write a number, not true or false.")
    return value


AnyCase = BeforeValidator(_lower)
FilePath = Annotated[Path, AfterValidator(_beside_rig_file)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Seconds = Annotated[Number, Field(ge=0, le=60)]
Timeout = Annotated[Number, Field(gt=0, le=120)]
Wavelength = Annotated[Number, Field(ge=100, le=3000)]
Pixels = Annotated[int, Field(ge=1, le=10_000)]
