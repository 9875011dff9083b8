"""Questions. They never run an event loop of their own, so the window can always close."""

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
        try:
            self._accepted()
        except InputError as error:
            self.notice.tell("bad", str(error))
        else:
            self.accept()


def ask_path(
    parent: QWidget,
    title: str,
    kind: Literal["file", "folder", "new"],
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


class RigChoice(QWidget):
    """The simulated rig, a rig file, or where that is allowed no rig."""

    def __init__(self, *, optional: bool) -> None:
        super().__init__()
        self.kind = Choice(
            "Rig", [_SIMULATED, _OWN_DEVICES, _FROM_FILE, _NO_RIG] if optional else [_SIMULATED, _FROM_FILE]
        )
        self.file = Entry("Rig file", hint="A TOML file that describes the devices")
        choose = Button("Choose…", lambda: ask_path(self, "Rig file", "file", self._name, _RIG_FILES))
        naming = panel(row((self.file, 1), choose))
        self.setLayout(column(self.kind, naming))
        self.setFocusProxy(self.kind)
        self.kind.currentTextChanged.connect(lambda kind: naming.setVisible(kind == _FROM_FILE))
        naming.hide()

    @property
    def needs_editor(self) -> bool:
        """Whether the owner would describe their devices next. Until then there is no rig."""
        return self.kind.currentText() == _OWN_DEVICES

    def rig(self) -> str | Path | None:
        kind = self.kind.currentText()
        if kind != _FROM_FILE:
            return SIMULATED_RIG if kind == _SIMULATED else None
        return typed_path(self.file, "Choose a rig file.")

    def _name(self, path: Path) -> None:
        self.file.setText(str(path))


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


def typed_path(entry: QLineEdit, if_empty: str) -> Path:
    """Windows puts a copied path in quotation marks."""
    if not (text := entry.text().strip().strip('"')):
        raise InputError(if_empty)
    return Path(text).expanduser()
