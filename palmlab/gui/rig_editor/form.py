"""The form of one device, made from its driver's own settings."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QGridLayout, QPlainTextEdit, QWidget

from palmlab.core.errors import InputError
from palmlab.gui.widgets.basic import Choice, Entry, Text, Tick, column, panel
from palmlab.gui.widgets.dialogs import PathField
from palmlab.rig.config_errors import Key, Mistake
from palmlab.rig.draft import RigDraft
from palmlab.rig.form_fields import DRIVEN, FormField, drivers_of
from palmlab_drivers.transports.ports import list_ports

_LABEL_PX = 132
_ENDINGS = (r"\r", r"\n", r"\r\n")
_BAUDS = ("9600", "19200", "38400", "57600", "115200")


class Suggesting(Choice):
    """Takes any text, and offers some. `offers` is asked each time that the list opens."""

    def __init__(self, name: str, offers: Callable[[], dict[str, str]]) -> None:
        super().__init__(name)
        self._offers = offers
        self.setEditable(True)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setCompleter(None)  # type: ignore[arg-type]  # It would turn a typed \r into \r\n.
        self.activated.connect(lambda index: self.setEditText(self.itemData(index)))

    def showPopup(self) -> None:
        typed = self.currentText()
        with QSignalBlocker(self):
            self.clear()
            for text, about in self._offers().items():
                self.addItem(f"{text}   {about}".strip(), text)
            self.setCurrentIndex(self.findData(typed))
            self.setEditText(typed)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        super().showPopup()


class Lines(QPlainTextEdit):
    """One entry a line. It grows with them, so that only the form scrolls."""

    def __init__(self, name: str) -> None:
        super().__init__(tabChangesFocus=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.setAccessibleName(name)
        self.setProperty("role", "entry")
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.blockCountChanged.connect(self._fit)
        self._fit(1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def _fit(self, lines: int) -> None:
        self.ensurePolished()
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 16)


class TableForm(QWidget):
    """Writes each keystroke into the draft. `inputs` has the widget of each setting, by its key."""

    changed = Signal()

    def __init__(self, draft: RigDraft, table: str) -> None:
        super().__init__()
        self._draft, self.table = draft, table
        self.inputs: dict[Key, QWidget] = {}
        self._rows: dict[FormField, tuple[QWidget, Text]] = {}
        self._refused: dict[Key, str] = {}
        self._fields, self._box = QWidget(), column(spacing=8)
        self.more = Tick("Show every setting")
        self.more.toggled.connect(self._show_rows)
        if table in DRIVEN:
            self._about = drivers_of(table)
            self.driver = Choice(f"{table.capitalize()} driver", self._about)
            self.driver.setCurrentIndex(self.driver.findText(draft.driver(table)))
            self.driver.currentTextChanged.connect(self._choose_driver)
            self._about_driver = Text(self._about.get(draft.driver(table), ""), "muted")
            self._box.addWidget(_labelled("Driver", self.driver, self._about_driver))
        self._box.addWidget(self._fields)
        self._box.addWidget(self.more)
        self.setLayout(self._box)
        self._build()

    def blanks(self) -> list[str]:
        """Return the labels of the settings that are needed and blank."""
        shown = (field for field, (line, _) in self._rows.items() if not line.isHidden())
        simulated = str(self._draft.value((self.table, "port"))).startswith("simulated")
        needed = (
            f for f in shown if f.required and not (simulated and f.key[-1] in ("baud", "voltage_table"))
        )
        return [field.label for field in needed if not field.show(self._draft.value(field.key)).strip(" ")]

    def mark(self, mistakes: list[Mistake]) -> None:
        """Put each mistake that is about one setting under that setting, in place of its description."""
        wrong = {m.key: m.plain for m in mistakes if self._draft.value(m.key)} | self._refused
        for field, (_, hint) in self._rows.items():
            hint.tell("bad" if field.key in wrong else "info", wrong.get(field.key, field.description))
            hint.setVisible(bool(hint.text()))

    def _choose_driver(self, name: str) -> None:
        self._draft.choose_driver(self.table, name)
        self._about_driver.setText(self._about[name])
        self._build()
        self.changed.emit()

    def _build(self) -> None:
        self.inputs, self._rows, self._refused = {}, {}, {}
        rows = column(spacing=8)
        for field in self._draft.fields(self.table):
            hint, (line, typed_in) = Text(field.description, "muted"), self._input(field)
            self._rows[field] = _labelled(field.label + "\u00a0*" * field.required, line, hint), hint
            self.inputs[field.key] = typed_in
            rows.addWidget(self._rows[field][0])
        fields = panel(rows)
        self._box.replaceWidget(self._fields, fields)
        self._fields.hide()
        self._fields.deleteLater()
        self._fields = fields
        # New widgets would come last for the Tab key.
        for first, second in pairwise([*self.findChildren(Choice)[:1], *self.inputs.values(), self.more]):
            self.setTabOrder(first, second)
        self._show_rows()

    def _input(self, field: FormField) -> tuple[QWidget, QWidget]:
        """The row's widget, and the one in it that takes the typing."""
        name, value, write = field.label, self._draft.value(field.key), partial(self._write, field)
        text, default = field.show(value), field.show(field.default)
        if field.kind == "flag":
            tick = Tick("", bool(field.default if value is None else value))
            tick.setAccessibleName(name)
            tick.toggled.connect(lambda on: write("" if on == bool(field.default) else field.show(on)))
            return tick, tick
        if field.kind == "choice":
            choice = Choice(name, [*([] if default else [""]), *map(field.show, field.choices)])
            choice.setCurrentIndex(choice.findText(text or default, Qt.MatchFlag.MatchFixedString))
            choice.currentTextChanged.connect(lambda chosen: write("" if chosen == default else chosen))
            return choice, choice
        if field.kind in ("lines", "pairs"):
            lines = Lines(name)
            lines.setPlainText(text)
            lines.setPlaceholderText(default.replace("\n", "   "))
            lines.textChanged.connect(lambda: write(lines.toPlainText()))
            return lines, lines
        if field.kind in ("port", "ending") or field.key[1:] == ("baud",):
            offers = dict.fromkeys(_ENDINGS if field.kind == "ending" else _BAUDS, "")
            box = Suggesting(name, _ports if field.kind == "port" else lambda: offers)
            box.setEditText(text)
            if entry := box.lineEdit():
                entry.setPlaceholderText(default)
            box.editTextChanged.connect(write)
            return box, box
        if field.kind == "path":
            path = PathField(name, "folder" if field.key[-1].endswith("folder") else "file", text, default)
            path.entry.textChanged.connect(write)
            return path, path.entry
        entry = Entry(name, text, default)
        entry.textChanged.connect(write)
        return entry, entry

    def _write(self, field: FormField, text: str) -> None:
        self._refused.pop(field.key, None)
        try:
            self._draft.set(field.key, field.read(text))
        except InputError:
            self._refused[field.key] = "A rig file cannot hold this. Type it with plain characters."
        if field.kind == "port":
            self._show_rows()
        self.changed.emit()

    def _show_rows(self) -> None:
        port, hidden = str(self._draft.value((self.table, "port")) or ""), False
        for field, (line, _) in self._rows.items():
            written = self._draft.value(field.key) is not None
            line.setVisible(written or (field.applies(port) and (self.more.isChecked() or not field.seldom)))
            hidden |= field.seldom and not written
        self.more.setVisible(hidden)


def _ports() -> dict[str, str]:
    return list_ports() | {"simulated": "a simulator, for practice"}


def _labelled(name: str, typed_in: QWidget, hint: Text) -> QWidget:
    grid, label = QGridLayout(), Text(name)
    label.setFixedWidth(_LABEL_PX)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setVerticalSpacing(2)
    grid.addWidget(label, 0, 0)
    grid.addWidget(typed_in, 0, 1)
    grid.addWidget(hint, 1, 1)
    grid.setColumnStretch(1, 1)
    return panel(grid)
