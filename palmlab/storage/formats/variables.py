"""Finding the cube, its wavelengths and its axes among a file's named arrays."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import InputError, Remedy
from palmlab.core.limits import MAX_BANDS
from palmlab.core.references import WHOLE
from palmlab.storage.checks import check_layout, checked_per_band, checked_wavelengths, reading
from palmlab.storage.formats.options import AXES, ReadOptions
from palmlab.storage.formats.scaling import Scaling
from palmlab.storage.formats.slabs import Slabs
from palmlab.storage.formats.wavelengths import LIST_NAME, from_names, in_nm

KIND = "a file of arrays"
MISSING = ("_FillValue", "missing_value", "nodata")  # The attributes that mark a missing pixel.
ATTRIBUTES = ("units", "unit", "axes", *MISSING, "scale_factor", "add_offset")
_NUMBERED = re.compile(r"(?:band[ _]?)?(\d{1,4})", re.IGNORECASE)


@dataclass(frozen=True)
class Variable:
    """An array that has not been read yet. `read` takes a slice for each axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[tuple[slice, ...]], Array]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    axes: tuple[str, ...] = ()  # Where the file names them.

    @property
    def long_axes(self) -> list[int]:
        return [axis for axis, length in enumerate(self.shape) if length != 1]

    def flat(self) -> Array:
        return self.read((WHOLE,) * len(self.shape)).ravel()


def plain(value: Any) -> Any:
    """Return an attribute with a lone item taken out of its array, and bytes as text."""
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def in_memory(values: Array) -> Variable:
    """Return an array as a variable."""
    return Variable(values.shape, values.dtype, values.__getitem__)


def unread(shape: tuple[int, ...], dtype: np.dtype[Any], load: Callable[[], Array]) -> Variable:
    """Return a variable that is loaded whole when any of it is first read."""
    load = cache(load)
    return Variable(shape, dtype, lambda index: load()[index])


class VariableCube(Cube):
    """The cube among `variables`, whose names are paths. Raise `InputError` if it is absent or in doubt."""

    def __init__(
        self,
        path: Path,
        variables: Mapping[str, Variable],
        options: ReadOptions,
        release: Callable[[], None] = lambda: None,
    ) -> None:
        self.path, self._release = path, release
        variables = {name: variable for name, variable in variables.items() if variable.dtype.kind in "uifc"}
        variables |= _stacks(variables)
        lists = _wavelength_lists(variables)
        counts = {len(options.wavelengths_nm)} - {0} or {len(listed) for listed in lists.values()}
        name = _choose(path, variables, options.dataset, counts)
        self._variable = variable = variables[name]
        stated_nm = _wavelengths_of(name, variable, lists)
        if options.wavelengths_nm and len(stated_nm) not in (1, *variable.shape):
            stated_nm = np.empty(0)  # That list is of something else, or of bands that were left out.
        as_released = name == "cube" and "wavelength_nm" in lists and path.suffix.lower() != ".mat"
        self._axes = _axes(path, variable, options, len(stated_nm), as_released)
        bands, rows, columns = (1 if axis is None else variable.shape[axis] for axis in self._axes)
        self.shape = (bands, rows, columns)
        check_layout(path, self.shape, variable.dtype)
        self._scaling = _scaling(variable.attributes, bands)
        self.dtype = self._scaling.dtype(variable.dtype)
        self.info = CubeInfo(values="reflectance" if "divisor" in variable.attributes else "counts")
        self.wavelengths_nm = checked_wavelengths(
            path, stated_nm if len(stated_nm) else [np.nan] * bands, bands
        )
        if (exposures := variables.get("exposure_s")) and math.prod(exposures.shape) == bands:
            self.exposures_s = checked_per_band(path, "exposure", exposures.flat(), bands)
        self._slabs = Slabs(bands, rows * columns * variable.dtype.itemsize)

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        index = range(self.shape[0])[index]
        with reading(self.path, KIND):
            return self._scaling.apply(self._slabs.band(index, self._read)[rows, columns], index)

    def close(self) -> None:
        self._slabs.clear()
        self._release()

    def _read(self, bands: range) -> Array:
        every = range(len(self._variable.shape))
        values = self._variable.read(
            tuple(slice(bands.start, bands.stop) if axis == self._axes[0] else WHOLE for axis in every)
        )
        order = [axis for axis in self._axes if axis is not None]
        return np.moveaxis(values, order, range(len(order))).reshape(len(bands), *self.shape[1:])


def _stacks(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """Like images whose paths differ only in a wavelength or a number make a cube; lone numbers, a list."""
    groups: dict[tuple[str, bool], dict[str, Variable]] = {}
    for name, variable in variables.items():
        parts, is_image = name.split("/"), len(variable.shape) == len(variable.long_axes) == 2
        for at, part in enumerate(parts if is_image or not variable.long_axes else ()):
            if re.search(r"\d", part):
                pattern = "/".join([*parts[:at], "*", *parts[at + 1 :]])
                groups.setdefault((pattern, is_image), {})[part] = variable
    stacks = {}
    for (name, are_images), items in groups.items():
        by_nm = {nm: items[part] for nm, part in zip(from_names(list(items)), items, strict=True) if nm > 0}
        by_number = {int(found[1]): items[part] for part in items if (found := _NUMBERED.fullmatch(part))}
        in_turn = sorted(by_number) in (list(range(first, first + len(items))) for first in (0, 1))
        bands = [band for _, band in sorted((by_number if in_turn else by_nm).items())]
        if not len(bands) == len(items) > 1:
            continue
        if in_turn and not are_images:
            listed = unread((len(bands),), np.dtype(float), partial(_joined, bands))
            stacks[name.removesuffix("/*")] = replace(listed, attributes=bands[0].attributes)
        elif are_images and len({(band.shape, band.dtype) for band in bands}) == 1:
            dtype = np.result_type(*(_scaling(band.attributes, 1).dtype(band.dtype) for band in bands))
            read = partial(_stacked, bands, dtype)
            stacks[name] = Variable((len(bands), *bands[0].shape), dtype, read, axes=AXES)
            if not in_turn:
                stacks[f"{name}/wavelength_nm"] = in_memory(np.array(sorted(by_nm)))
    return stacks


def _joined(numbers: list[Variable]) -> Array:
    return np.concatenate([number.flat() for number in numbers])


def _stacked(bands: list[Variable], dtype: np.dtype[Any], index: tuple[slice, ...]) -> Array:
    scaled = [_scaling(band.attributes, 1).apply(band.read(index[1:]), 0) for band in bands[index[0]]]
    return np.stack(scaled, dtype=dtype)


def _wavelength_lists(variables: Mapping[str, Variable]) -> dict[str, Floats]:
    lists = {}
    for name, variable in variables.items():
        named = LIST_NAME.fullmatch(name.rpartition("/")[2])
        if named and len(variable.long_axes) <= 1 and 0 < math.prod(variable.shape) <= 2 * MAX_BANDS:
            unit = named["unit"] or variable.attributes.get("units") or variable.attributes.get("unit") or ""
            if not np.isnan(listed_nm := in_nm(variable.flat(), str(unit))).all():
                lists[name] = listed_nm
    return lists


def _choose(path: Path, variables: Mapping[str, Variable], asked: str, band_counts: set[int]) -> str:
    cubes = [name for name, variable in variables.items() if len(variable.long_axes) >= 3]
    images = [name for name, variable in variables.items() if len(variable.long_axes) == 2]
    if asked:
        found = [
            name
            for name in cubes + images
            for spelling in {name, name.replace("/*", "")}
            if asked.strip("/") in (spelling, spelling.replace("/", "."))
        ]
    elif "cube" in variables and len(variables["cube"].shape) >= 3:
        found = ["cube"]
    else:
        found = [name for name in cubes if band_counts & set(variables[name].shape)] or cubes or images
    if len(found) == 1:
        return found[0]
    if not cubes + images:
        raise InputError(f"{path} holds no array of numbers with 2 or 3 axes.", "Export the cube again.")
    listed = ", ".join(f"{name[:80]} ({_size(variables[name])})" for name in (found or cubes + images)[:10])
    cause = f"has no array {asked!r}. It has" if asked else "has several arrays that could be the cube:"
    raise InputError(f"{path} {cause} {listed}.", Remedy.NAME_DATASET)


def _wavelengths_of(name: str, variable: Variable, lists: Mapping[str, Floats]) -> Floats:
    """Of the lists that fit an axis, the nearest in the file's tree. Lists that disagree say nothing."""
    fitting = {at: listed for at, listed in lists.items() if len(listed) in (*variable.shape, 1)}
    if len(variable.long_axes) > 2:
        fitting = {at: listed for at, listed in fitting.items() if len(listed) > 1}
    if not fitting:  # Then one of another length shows that this is not the cube, or not all of it.
        return max((listed for listed in lists.values() if len(listed) > 1), key=len, default=np.empty(0))
    groups = PurePosixPath(name, "attribute").parents
    shared = {at: sum(group in groups for group in PurePosixPath(at).parents) for at in fitting}
    first, *others = (fitting[at] for at in fitting if shared[at] == max(shared.values()))
    agree = all(len(other) == len(first) and np.allclose(other, first) for other in others)
    return first if agree else fitting.get("wavelength_nm", np.empty(0))


def _axes(
    path: Path, variable: Variable, options: ReadOptions, stated_bands: int, as_released: bool
) -> tuple[int | None, int, int]:
    """Where the bands, rows and columns lie. A lone image has no axis of bands."""
    axes = list(range(3)) if len(variable.shape) == 3 else variable.long_axes
    if len(axes) > 3:
        raise InputError(
            f"{path} holds several cubes in one array ({_size(variable)}).", "Export one to a file."
        )
    if len(axes) == 2:
        return None, axes[0], axes[1]
    if names := options.axes or variable.axes:
        band, row, column = (axes[names.index(name)] for name in AXES)
        return band, row, column
    bands = stated_bands or len(options.wavelengths_nm)
    fitting = [axis for axis in axes if variable.shape[axis] == (bands or 1)]
    if bands and not fitting:
        raise InputError(
            f"{path} has {bands} wavelengths for an array of {_size(variable)}.", "Give one for each band."
        )
    if len(fitting) != 1 and not (as_released and 0 in fitting):
        remedy = Remedy.NAME_AXES if bands else Remedy.GIVE_WAVELENGTHS_OR_AXES
        raise InputError(
            f"{path} does not say which axis of its array ({_size(variable)}) is the bands.", remedy
        )
    row, column = (axis for axis in axes if axis != fitting[0])
    return fitting[0], row, column


def _scaling(attributes: Mapping[str, Any], bands: int) -> Scaling:
    """By the CF conventions, which netCDF and HDF-EOS follow."""
    missing = [float(value) for key in MISSING for value in np.ravel(attributes.get(key, ()))]
    gains, offsets = (
        tuple(np.broadcast_to(np.asarray(attributes[key], float), bands).tolist())
        if key in attributes
        else ()
        for key in ("scale_factor", "add_offset")
    )
    return Scaling(tuple(missing), gains, offsets, float(attributes.get("divisor", 1)) or 1)


def _size(variable: Variable) -> str:
    return "x".join(map(str, variable.shape))
