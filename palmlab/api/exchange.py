"""Bringing data in, and taking it out."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from palmlab.api.base import AnyPath, OpenStudy, band_list
from palmlab.core.arrays import Floats
from palmlab.core.cube import Cube
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.storage.formats.options import Wavelengths, parse_options

if TYPE_CHECKING:
    from palmlab.analysis.inspection import Inspection
    from palmlab.exchange.importing import Import


def open_cube(
    path: AnyPath,
    *,
    wavelengths_nm: Wavelengths | None = None,
    dataset: str | None = None,
    axes: str | None = None,
) -> Cube:
    """Open any file that can be imported. Bands are read when asked for; close it, or use `with`.

    `wavelengths_nm` are for a file that states none, in the order of its bands or by colour, as in
    `{"red": 620}`. `dataset` names an array of a MATLAB or HDF5 file, and `axes` gives its order, as in
    `"row,column,band"`. Raise `PalmlabError` if the file cannot be read, or is in doubt without them.
    """
    from palmlab.storage.formats import opening

    return opening.open_cube(Path(path), parse_options(wavelengths_nm, dataset, axes))


def convert(
    source: AnyPath,
    dest: AnyPath,
    *,
    roi: bool = False,
    reflectance: bool = False,
    overwrite: bool = False,
    wavelengths_nm: Wavelengths | None = None,
    dataset: str | None = None,
    axes: str | None = None,
) -> list[Path]:
    """Write a cube, or its ROI, as `.h5`, `.hdr` or `.ome.tif`, and return the files written.

    `source` is read as by `open_cube`. Raise `PalmlabError` if it cannot be, or if `dest` exists.
    """
    from palmlab.exchange import convert as exports

    options = parse_options(wavelengths_nm, dataset, axes)
    return exports.convert(
        Path(source), Path(dest), roi=roi, reflectance=reflectance, overwrite=overwrite, options=options
    )


def inspect(
    cube: AnyPath,
    *,
    roi: bool = False,
    wavelengths_nm: Wavelengths | None = None,
    dataset: str | None = None,
    axes: str | None = None,
    monitor: Monitor | None = None,
) -> "Inspection":
    """Judge any cube by itself. The result has each figure by band; its `summary()` is the command's JSON.

    `cube` is read as by `open_cube`. Raise `PalmlabError` if it cannot be.
    """
    from palmlab.analysis.inspection import inspect_file

    return inspect_file(Path(cube), parse_options(wavelengths_nm, dataset, axes), roi, monitor)


class Exchange(OpenStudy):
    def import_(
        self,
        source: AnyPath,
        *,
        roi: bool = False,
        pattern: str | None = None,
        relabel: bool = False,
        wavelengths_nm: Wavelengths | None = None,
        dataset: str | None = None,
        axes: str | None = None,
        monitor: Monitor | None = None,
    ) -> "Import":
        """A manifest, or a folder with a name pattern. The result lists `failed` and `unmatched` files.

        Files are read as by `open_cube`, and `wavelengths_nm` also serves a pattern's `{band}`.
        """
        from palmlab.exchange.importing import find_samples, import_samples

        found = find_samples(Path(source), pattern, parse_options(wavelengths_nm, dataset, axes))
        return import_samples(self._study, found, monitor or Monitor(), cropped=roi, relabel=relabel)

    def export(
        self,
        dest: AnyPath,
        *,
        bands_nm: Sequence[float] | None = None,
        fresh_ids: bool = False,
        units: str | None = None,
        monitor: Monitor | None = None,
    ) -> Path:
        """Write the ROIs of all who did not decline sharing into a new folder. Return the array's path."""
        from palmlab.exchange.roi_export import export_rois

        return export_rois(
            self._study,
            Path(dest),
            monitor or Monitor(),
            band_list(bands_nm),
            fresh_ids=fresh_ids,
            units=units,
        )[0]

    def rois(
        self, bands_nm: Sequence[float], *, units: str | None = None, monitor: Monitor | None = None
    ) -> tuple[Floats, list[CubeRecord]]:
        """Return the usable cubes' ROIs, as float32 (cube, ascending band, 128, 128), and their records.

        Raise `PalmlabError` if they are in unlike units, unless `units` chooses one.
        """
        from palmlab.analysis.selection import selected

        with selected(self._study, band_list(bands_nm), monitor or Monitor(), units=units) as selection:
            records = selection.rois.records
            selection.rois.require_readable()
            return selection.rois.cubes(range(len(records)), selection.bands_nm), records
