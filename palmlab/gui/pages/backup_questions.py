"""What is asked before a new backup, a restore or a rebuild."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from palmlab.analysis.check import Mended, rebuild, restore
from palmlab.core.errors import InputError, PalmlabError
from palmlab.gui.widgets.basic import Choice, Entry, Text, Tick, column, panel
from palmlab.gui.widgets.dialogs import PathField, Question
from palmlab.study.backup import make_key, on_same_disk
from palmlab.study.folder import StudyFolder

Mending = Callable[..., Mended]  # It takes `monitor`, and can be sent to another process.
_KEY_FILE = "palmlab-backup-key.txt"
_SAME_KEY, _NEW_KEY, _OWN_KEY, _PLAIN = (
    "Encrypted, with the same key as before",
    "Encrypted, with a new key",
    "Encrypted, with an age public key that I have",
    "Not encrypted",
)


def ask_protection(
    parent: QWidget,
    study: StudyFolder,
    folder: Path,
    earlier_key: str,
    go: Callable[[str | None, str], object],
) -> None:
    """Ask how to protect a new backup. Call `go` with its public key or None, and with what to remember."""
    kind = Choice("Protection", [*[_SAME_KEY] * bool(earlier_key), _NEW_KEY, _OWN_KEY, _PLAIN])
    key_file = PathField("Secret key's file", "new", "", "Where to save the secret key", ["", _KEY_FILE])
    public = Entry("Public key", hint="age1…")
    understood = Tick("I will keep this file safe, away from this computer")
    warning = "Only the secret key opens the backup, and nobody can make it again. Save it on a USB stick or "
    parts = {
        _NEW_KEY: panel(
            column(Text(f"{warning}in a password manager, and keep a second copy."), key_file, understood)
        ),
        _OWN_KEY: public,
        _PLAIN: Text("Anybody who gets hold of that disk can read every palm and ID on it."),
    }

    def show_part() -> None:
        for name, part in parts.items():
            part.setVisible(name == kind.currentText())

    def accepted() -> None:
        from palmlab.storage.age import parse_recipient

        if kind.currentText() == _OWN_KEY:
            go(parse_recipient(public.text()), "")
        elif kind.currentText() != _NEW_KEY:
            go(earlier_key if kind.currentText() == _SAME_KEY else None, "")
        else:
            path = key_file.path()
            if not understood.isChecked():
                raise InputError("Tick the box to say that you will keep the key safe.")
            try:
                recipient = make_key(path, study, folder)
            except PalmlabError as error:
                raise InputError(error.cause, "Choose another place for the key.") from error
            near = on_same_disk(path, study.folder) or on_same_disk(path, folder)
            go(recipient, f"The secret key is in {path}." + " Move it off this disk now." * near)

    kind.currentTextChanged.connect(show_part)
    asked = panel(column(kind, *parts.values(), None))
    asked.setFocusProxy(kind)
    explanation = (
        "A backup leaves the building. This computer needs only the public key to keep it up to date."
    )
    Question(parent, "New backup", explanation, [("", asked)], "Back up", accepted)
    show_part()


def ask_rebuild(parent: QWidget, suggestion: str, go: Callable[[Mending], object]) -> None:
    """Ask which study to rebuild, and hand `go` the work."""
    study = PathField("Study's folder", "folder", suggestion)
    explanation = (
        "This makes a damaged or missing registry again from what the study's folder holds, and registers "
        "any cube that it lacks. It needs no backup. Whoever withdrew stays withdrawn."
    )
    Question(
        parent,
        "Rebuild a study",
        explanation,
        [("Study", study)],
        "Rebuild",
        lambda: go(partial(rebuild, study.path())),
    )


def ask_restore(parent: QWidget, go: Callable[[Mending], object]) -> None:
    """Ask for a backup, its key and the study's folder, and hand `go` the work."""
    backup = PathField("Backup's folder", "folder")
    study = PathField("Study's folder", "folder", hint="A new folder, or the study to mend")
    key = PathField("Secret key's file", "file", hint="Only for an encrypted backup")

    def accepted() -> None:
        go(partial(restore, backup.path(), study.path(), identity=key.given))

    explanation = (
        "Into a new folder, this makes the whole study. A study that exists gets back only what it has lost."
    )
    fields = [("Backup", backup), ("Study", study), ("Secret key", key)]
    Question(parent, "Restore from a backup", explanation, fields, "Restore", accepted)
