"""Bringing files into the study, and taking cubes or all ROIs out."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from palmlab.core.monitor import Monitor
from palmlab.core.words import counted
from palmlab.exchange.convert import convert
from palmlab.exchange.roi_export import declining, export_rois
from palmlab.gui.pages.cube_actions import CubeActions, Told
from palmlab.gui.widgets.basic import Button, Choice, Entry, Tick, panel, row
from palmlab.gui.widgets.dialogs import Question, ask_path, typed_path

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
                # The dialog has asked about replacing a single file.
                convert(path, dest, roi=only_roi, reflectance=corrected, overwrite=len(paths) == 1)
            return "good", f"Wrote {dests[0]}" if len(
                paths
            ) == 1 else f"Wrote {len(paths):,} cubes to {dests[0].parent}"

        actions.start("Exporting", work)

    explanation = "Each copy of this study's cubes is recorded, so that a withdrawal can list it."
    fields = [("Format", kind), ("", roi), ("", reflectance)]
    Question(
        actions.page, f"Export {counted(len(paths), 'cube')}", explanation, fields, "Choose where…", choose
    )


def ask_study_export(actions: CubeActions) -> None:
    """Export every usable cube's ROIs, with their labels."""

    study, fresh = actions.session.study, Tick("Replace the IDs with fresh, random ones")

    def work(folder: Path, fresh_ids: bool, monitor: Monitor) -> Told:
        path, count = export_rois(study, folder, monitor, fresh_ids=fresh_ids)
        left_out = (
            f" Left out: {counted(declined, 'volunteer')}." if (declined := len(declining(study))) else ""
        )
        return "good", f"Wrote {counted(count, 'sample')} to {path}, with their labels beside it.{left_out}"

    def choose() -> None:
        fresh_ids = fresh.isChecked()
        title = "An empty folder for all ROIs"
        ask_path(
            actions.page, title, "folder", lambda to: actions.start("Exporting", partial(work, to, fresh_ids))
        )

    explanation = "Volunteers who declined sharing are left out."
    Question(actions.page, "Export all ROIs", explanation, [("", fresh)], "Choose where…", choose)


def ask_import(actions: CubeActions) -> None:
    """Import the files of a manifest, or those of a folder that fit a pattern."""
    source, cropped = Entry("Manifest or folder"), Tick("They are cropped to the palm already")
    pattern = Entry("Pattern", hint="{subject}_{hand}_{wavelength_nm}_{sample}.jpg")

    def name(path: Path) -> None:
        source.setText(str(path))

    choosing = (
        Button("Manifest…", partial(ask_path, source, "Import", "file", name)),
        Button("Folder…", partial(ask_path, source, "Import", "folder", name)),
    )

    def work(path: Path, names: str | None, are_rois: bool, monitor: Monitor) -> Told:
        from palmlab.exchange.importing import find_samples, import_samples  # It loads Numba.

        done = import_samples(actions.session.study, find_samples(path, names), monitor, cropped=are_rois)
        problems = [f"{failure.path}: {failure.reason}" for failure in done.failed]
        problems += [f"{path}: it does not fit the pattern." for path in done.unmatched]
        counts = (
            f"Imported {counted(done.imported, 'cube')}. With no palm found: {done.without_roi:,}. "
            f"There already: {done.already_there:,}. Not imported: {len(problems):,}."
        )
        return "warn" if problems or done.without_roi else "good", "\n".join(
            [counts, *problems[:_MOST_LISTED]]
        )

    def start() -> None:
        path = typed_path(source, "Choose a manifest, or a folder.")
        actions.start("Importing", partial(work, path, pattern.text().strip() or None, cropped.isChecked()))

    explanation = (
        "A manifest is a table of files and their labels. A folder needs a pattern that its names follow."
    )
    fields: list[tuple[str, QWidget]] = [
        ("From", source),
        ("", panel(row(*choosing, None))),
        ("Pattern", pattern),
        ("", cropped),
    ]
    Question(actions.page, "Import", explanation, fields, "Import", start)
