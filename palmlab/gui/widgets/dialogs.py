"""Questions. They never run an event loop of their own, so the window can always close."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QWidget

from palmlab.core.errors import InputError
from palmlab.gui.widgets.basic import Button, Choice, Entry, Notice, Text, column, form, panel, row, scrolling
from palmlab.storage.formats.suffixes import READABLE
from palmlab.study.rig_file import SIMULATED_RIG

CUBE_FILES = f"Cubes and images ({' '.join(f'*{suffix}' for suffix in READABLE)});;All files (*)"
PathKind = Literal["file", "folder", "new"]
_MOST_UNSCROLLED = 7
_RIG_FILES = "Rig files (*.toml);;All files (*)"
_SIMULATED, _OWN_DEVICES, _FROM_FILE, _NO_RIG = (
    "Simulated, for practice",
    "My own devices: set them up next",
    "From a rig file",
    "None: only review and analyse",
)


class Question(QDialog):
    """`accepted` may raise `InputError`, which is shown while all that was typed stays."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        explanation: str,
        fields: Sequence[tuple[str, QWidget]],
        verb: str,
        accepted: Callable[[], object],
    ) -> None:
        super().__init__(parent)
        self._accepted = accepted
        self.notice = Notice()
        confirm = Button(verb, self._confirm)
        buttons = row(None, Button("Cancel", self.reject), confirm)
        asked: QWidget = scrolling(form(fields)) if len(fields) > _MOST_UNSCROLLED else panel(form(fields))
        self.setLayout(
            column(Text(title, "heading"), Text(explanation), asked, self.notice, buttons, margin=18)
        )
        confirm.setDefault(True)
        self.setWindowTitle("palmlab")
        self.setMinimumWidth(480)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.open()
        empty = (field for _, field in fields if isinstance(field, QLineEdit) and not field.text())
        next(empty, fields[0][1]).setFocus()

    def _confirm(self) -> None:
        with self.notice.refusing():
            self._accepted()
            self.accept()


def ask_path(
    parent: QWidget,
    title: str,
    kind: PathKind,
    chosen: Callable[[Path], object],
    filters: str = "",
    suggestion: str = "",
) -> None:
    dialog = QFileDialog(parent, title, "", filters)
    modes = QFileDialog.FileMode
    dialog.setFileMode({"file": modes.ExistingFile, "folder": modes.Directory, "new": modes.AnyFile}[kind])
    if kind == "new":
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("".join(Path(suggestion).suffixes).lstrip("."))
    dialog.selectFile(suggestion)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    dialog.open()


class PathField(QWidget):
    """A path that is typed into `entry`, or chosen. `asking` ends the arguments of `ask_path`."""

    def __init__(
        self, name: str, kind: PathKind, text: str = "", hint: str = "", asking: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.entry = entry = Entry(name, text, hint)
        choose = Button("…", lambda: ask_path(self, name, kind, lambda p: entry.setText(str(p)), *asking))
        choose.setAccessibleName(f"Choose the {name.lower()}")
        choose.setToolTip(choose.accessibleName())
        self.setLayout(row((entry, 1), choose, spacing=6))
        self.setFocusProxy(entry)

    @property
    def given(self) -> Path | None:
        """Windows puts a copied path in quotation marks."""
        text = self.entry.text().strip().strip('"')
        return Path(os.path.expanduser(text)) if text else None  # noqa: PTH111 - Path's raises on ~nobody.

    def path(self) -> Path:
        """Return the path. Raise `InputError` if there is none."""
        if path := self.given:
            return path
        raise InputError(f"Choose the {self.entry.accessibleName().lower()}.")


class RigChoice(QWidget):
    """The simulated rig, a rig file, or where that is allowed no rig."""

    def __init__(self, *, optional: bool) -> None:
        super().__init__()
        self.kind = Choice(
            "Rig", [_SIMULATED, _OWN_DEVICES, _FROM_FILE, _NO_RIG] if optional else [_SIMULATED, _FROM_FILE]
        )
        self.file = PathField("Rig file", "file", "", "A TOML file that describes the devices", [_RIG_FILES])
        self.setLayout(column(self.kind, self.file))
        self.setFocusProxy(self.kind)
        self.kind.currentTextChanged.connect(lambda kind: self.file.setVisible(kind == _FROM_FILE))
        self.file.hide()

    @property
    def needs_editor(self) -> bool:
        """Whether the owner would describe their devices next. Until then there is no rig."""
        return self.kind.currentText() == _OWN_DEVICES

    def rig(self) -> str | Path | None:
        kind = self.kind.currentText()
        if kind != _FROM_FILE:
            return SIMULATED_RIG if kind == _SIMULATED else None
        return self.file.path()


def ask_rig(parent: QWidget, chosen: Callable[[str | Path], object]) -> None:
    choice = RigChoice(optional=False)
    choice.kind.setCurrentText(_FROM_FILE)  # So that Enter alone replaces nothing.
    explanation = "The study keeps a copy of the rig file before. Another rig must be calibrated again."
    fields = [("Rig", choice)]
    Question(
        parent, "Change rig", explanation, fields, "Change", lambda: chosen(choice.rig() or SIMULATED_RIG)
    )


def ask_bundle(parent: QWidget, chosen: Callable[[Path], object]) -> None:
    """Ask where to save a support bundle."""
    ask_path(parent, "Save a support bundle", "new", chosen, "Zip files (*.zip)", "palmlab-support.zip")
