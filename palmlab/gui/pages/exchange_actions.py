"""Bringing files into the study, and taking cubes or all ROIs out."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.core.words import counted
from palmlab.exchange.convert import convert
from palmlab.exchange.roi_export import declining, export_rois
from palmlab.gui.app.wording import REMEDIES
from palmlab.gui.pages.cube_actions import CubeActions, Told
from palmlab.gui.widgets.basic import Choice, Entry, Tick
from palmlab.gui.widgets.dialogs import PathField, Question, ask_path
from palmlab.storage.formats.options import ReadOptions, parse_options

_FORMATS = {"ENVI": ".hdr", "OME-TIFF": ".ome.tif", "HDF5": ".h5"}
_MOST_LISTED = 50


def ask_export(actions: CubeActions, paths: Sequence[Path]) -> None:
    """Export one cube to a file, or several to a folder."""
    kind, roi, reflectance = Choice("Format", _FORMATS), Tick("Only the ROI"), Tick("Reflectance, not counts")

    def choose() -> None:
        suffix, options = _FORMATS[kind.currentText()], (roi.isChecked(), reflectance.isChecked())
        names = [path.name.partition(".")[0] + suffix for path in paths]
        if len(paths) == 1:
            kinds = f"{kind.currentText()} (*{suffix})"
            ask_path(actions.page, "Export", "new", lambda dest: write(*options, [dest]), kinds, names[0])
        else:
            ask_path(
                actions.page, "Export", "folder", lambda to: write(*options, [to / name for name in names])
            )

    def write(only_roi: bool, corrected: bool, dests: list[Path]) -> None:
        def work(monitor: Monitor) -> Told:
            for done, (path, dest) in enumerate(zip(paths, dests, strict=True)):
                monitor.report("Exporting", done, len(paths))
                # The dialog asks about a single file, and not about an ENVI header's data.
                asked = len(paths) == 1 and dest.exists()
                convert(path, dest, roi=only_roi, reflectance=corrected, overwrite=asked)
            written = f"{counted(len(paths), 'cube')} to {dest.parent}" if paths[1:] else dest
            return "good", f"Wrote {written}"

        actions.start("Exporting", work)

    explanation = "Each copy of this study's cubes is recorded, so that a withdrawal can list it."
    fields = [("Format", kind), ("", roi), ("", reflectance)]
    Question(
        actions.page, f"Export {counted(len(paths), 'cube')}", explanation, fields, "Choose where…", choose
    )


def ask_study_export(actions: CubeActions) -> None:
    """Export every usable cube's ROIs, with their labels."""
    study, fresh = actions.session.study, Tick("Replace the IDs with fresh, random ones")
    units = Entry("Units", hint="If they are mixed: reflectance, or counts")

    def choose() -> None:
        export = partial(export_rois, study, fresh_ids=fresh.isChecked(), units=units.text().strip() or None)

        def work(folder: Path, monitor: Monitor) -> Told:
            path, count = export(folder, monitor)
            said = f"Wrote {counted(count, 'sample')} to {path}, with their labels beside it."
            declined = len(declining(study))
            return "good", said + f" Left out: {counted(declined, 'volunteer')}." * bool(declined)

        title = "An empty folder for all ROIs"
        ask_path(actions.page, title, "folder", lambda to: actions.start("Exporting", partial(work, to)))

    explanation, fields = "Volunteers who declined sharing are left out.", [("", fresh), ("Only in", units)]
    Question(actions.page, "Export all ROIs", explanation, fields, "Choose where…", choose)


def ask_import(actions: CubeActions) -> None:
    """Import the files of a manifest, or those of a folder that fit a pattern."""
    manifest, folder = PathField("Manifest", "file"), PathField("Folder", "folder")
    pattern = Entry("Pattern", hint="{subject}_{hand}_{wavelength_nm}_{sample}.jpg")
    cropped = Tick("They are cropped to the palm already")
    reading = {
        "Wavelengths": Entry("Wavelengths", hint="If the files state none: 420-1100, or red=660, nir=880"),
        "Dataset": Entry("Dataset", hint="If a file holds several"),
        "Axes": Entry("Axes", hint="If their order is unclear: row, column, band"),
    }

    def work(path: Path, names: str | None, options: ReadOptions, are_rois: bool, monitor: Monitor) -> Told:
        from palmlab.exchange.importing import find_samples, import_samples  # It loads Numba.

        found = find_samples(path, names, options)
        done = import_samples(actions.session.study, found, monitor, cropped=are_rois)
        problems = [failure.line(REMEDIES) for failure in done.failed]
        problems += [f"{path}: it does not fit the pattern." for path in done.unmatched]
        counts = (
            f"Imported {counted(done.imported, 'cube')}. With no palm found: {done.without_roi:,}. "
            f"There already: {done.already_there:,}. Not imported: {len(problems):,}."
        )
        said = "\n".join([counts, *problems[:_MOST_LISTED]])
        return "warn" if problems or done.without_roi else "good", said

    def start() -> None:
        path, names = manifest.given or folder.given, pattern.text().strip() or None
        if not path or (manifest.given and folder.given) or bool(folder.given) != bool(names):
            raise InputError("Choose either a manifest, or a folder and its pattern.")
        options = parse_options(*(entry.text().strip() or None for entry in reading.values()))
        actions.start("Importing", partial(work, path, names, options, cropped.isChecked()))

    explanation = (
        "A manifest is a table of files and their labels. A pattern reads them from the files' names."
    )
    fields = [
        ("Manifest", manifest),
        ("Or folder", folder),
        ("Pattern", pattern),
        ("", cropped),
        *reading.items(),
    ]
    Question(actions.page, "Import", explanation, fields, "Import", start)
