"""The small parts that every page is made of. None of them reads its text as markup."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal, TypeVar

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSpinBox,
    QStyledItemDelegate,
    QVBoxLayout,
    QWidget,
)

from palmlab.core.errors import InputError

Tone = Literal["info", "good", "warn", "bad"]
Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | None  # A pair stretches; None is a spring.
Box = TypeVar("Box", bound=QBoxLayout)

MARKS: dict[Tone, str] = {"info": "", "good": "✓ ", "warn": "! ", "bad": "✕ "}  # Never colour alone.
_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_LARGEST_TYPED = 999_999_999
_SHORT_LINES, _SHORT_CHARACTERS = 6, 340


def set_tone(widget: QWidget, tone: Tone) -> None:
    if widget.property("tone") != tone:
        widget.setProperty("tone", tone)
        widget.style().polish(widget)
        widget.update()


class Text(QLabel):
    def __init__(self, text: str = "", role: str = "", *, wrap: bool = True) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        if wrap:  # A long path must not widen the window.
            self.setMinimumWidth(40)
        self.setText(text)

    def tell(self, tone: Tone, text: str, *, mark: bool = True) -> None:
        set_tone(self, tone)
        self.setText(text and MARKS[tone] * mark + text)


class Passage(QWidget):
    """Text of any length. When it is long it scrolls, and none of it is lost."""

    def __init__(self) -> None:
        super().__init__()
        self._said = ""
        self._short, self._long = Text(), QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._short.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._long.setFixedHeight(120)
        self.setLayout(column(self._short, self._long))
        self.hide()

    def text(self) -> str:
        return self._said

    def tell(self, tone: Tone, text: str) -> None:
        long = len(text) > _SHORT_CHARACTERS or text.count("\n") >= _SHORT_LINES
        if text != self._said:
            self._said = text
            self._long.setPlainText(text if long else "")
        self._short.tell(tone, "" if long else text)
        self._short.setVisible(not long)
        self._long.setVisible(long)
        self.setVisible(bool(text))


class Button(QPushButton):
    """Enter presses it, since on some pages Space belongs to the pedal."""

    def __init__(self, text: str, pressed: Callable[[], object], role: str = "") -> None:
        super().__init__(text)
        self.setProperty("role", role)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda: pressed())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in _ENTER:
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            self.click()


class Tick(QCheckBox):
    def __init__(self, text: str, checked: bool = False) -> None:
        super().__init__(text)
        self.setChecked(checked)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # On a page Space may be the pedal's, and in a question Enter is the answer.
        if event.key() in _ENTER and not isinstance(self.window(), QDialog):
            self.click()
        else:
            super().keyPressEvent(event)


class Consent(Tick):
    """Enter ticks it and never unticks it. Once it is ticked, Enter is for the form."""

    entered = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in _ENTER:
            super().keyPressEvent(event)
        elif not event.isAutoRepeat() and self.isChecked():
            self.entered.emit()
            event.ignore()
        elif not event.isAutoRepeat():
            self.click()


class Choice(QComboBox):
    def __init__(self, name: str, items: Iterable[str] = ()) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        self.setMaxVisibleItems(15)
        self.setItemDelegate(QStyledItemDelegate(self))  # The default one ignores the theme.
        self.addItems(list(items))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel that is brushed must not change a label."""
        event.ignore()

    def offer(self, items: list[str]) -> None:
        """Keeps what is chosen, if it is still among them."""
        chosen = self.currentText()
        with QSignalBlocker(self):
            self.clear()
            self.addItems(items)
            self.setCurrentText(chosen)


class Entry(QLineEdit):
    def __init__(self, name: str, text: str = "", hint: str = "") -> None:
        super().__init__(text)
        self.setAccessibleName(name)
        self.setPlaceholderText(hint)

    def number(self) -> float | None:
        """Return what was typed, or None if it is blank. Raise `InputError` unless it is above 0."""
        if not (text := self.text().strip()):
            return None
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise InputError(f"{self.accessibleName()}: {text} could be a decimal or thousands.")
        with suppress(ValueError):
            if 0 < (number := float(text.replace(",", "."))) < math.inf:
                return number
        raise InputError(f"{self.accessibleName()} must be a number above 0.")


class Number(QSpinBox):
    """Keeps any number that is typed, where Qt would silently put the old one back."""

    def __init__(self, name: str, value: int, least: int, most: int) -> None:
        super().__init__(minimum=min(least, 0), maximum=_LARGEST_TYPED)
        self._least, self._most = least, most
        self.setAccessibleName(name)
        self.setValue(value)

    def value(self) -> int:
        """Return the number. Raise `InputError` if it is out of range."""
        if not self._least <= (number := super().value()) <= self._most:
            raise InputError(f"{self.accessibleName()} must be from {self._least:,} to {self._most:,}.")
        return number

    def stepBy(self, steps: int) -> None:
        self.setValue(min(max(super().value() + steps, self._least), self._most))

    def fixup(self, _text: str) -> str:
        return "0"  # An emptied box.


class Menu(QPushButton):
    """A button for the actions that are seldom needed."""

    def __init__(self, text: str, actions: Mapping[str, Callable[[], object]]) -> None:
        super().__init__(text)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMenu(menu := QMenu(self))
        self.entries = {name: menu.addAction(name, act) for name, act in actions.items()}


class Bar(QProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self.setTextVisible(False)
        self.setRange(0, 1000)

    def fill(self, done: float, total: float) -> None:
        self.setValue(round(1000 * min(done / total, 1)) if total else 0)


class Card(QFrame):
    def __init__(self, *parts: Part, role: str = "card", margin: int = 12) -> None:
        super().__init__()
        self.setProperty("role", role)
        self.box = column(*parts, margin=margin)
        self.setLayout(self.box)


class Notice(QFrame):
    """An outcome, in the page and never in a dialog. Hidden until it has something to say."""

    def __init__(self, *, dismissable: bool = False) -> None:
        super().__init__()
        self.setProperty("role", "notice")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.headline, self.detail = Text(role="heading"), Passage()
        layout = row((column(self.headline, self.detail, spacing=3), 1), margin=10)
        if dismissable:
            layout.addWidget(Button("Dismiss", self.hide), 0, Qt.AlignmentFlag.AlignTop)
        self.setLayout(layout)
        self.hide()

    def tell(self, tone: Tone, detail: str, headline: str = "") -> None:
        set_tone(self, tone)
        self.headline.tell(tone, headline)
        self.detail.tell("info" if headline else tone, detail)
        self.headline.setVisible(bool(headline))
        self.setVisible(bool(headline or detail))

    @contextmanager
    def refusing(self, headline: str = "") -> Iterator[None]:
        """Show an `InputError` from the block here."""
        try:
            yield
        except InputError as error:
            self.tell("bad", str(error), headline)


def row(*parts: Part, spacing: int = 10, margin: int = 0) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts, spacing, margin)


def column(*parts: Part, spacing: int = 10, margin: int = 0) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing, margin)


def form(fields: Iterable[tuple[str, QWidget | QLayout]]) -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(10)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, field in fields:
        layout.addRow(Text(name, "muted", wrap=len(name) > 30), field)
    return layout


def panel(layout: QLayout, width: int | None = None) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    if width:
        widget.setFixedWidth(width)
    return widget


def scrolling(layout: QLayout, width: int | None = None) -> QScrollArea:
    """Return a panel that scrolls down, never across, on a screen that is too short for it."""
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setProperty("role", "bare")
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(inside := panel(layout))
    for part in (inside, area.viewport()):
        part.setAutoFillBackground(False)
    if width:
        area.setFixedWidth(width)
    return area


def _filled(box: Box, parts: Iterable[Part], spacing: int, margin: int) -> Box:
    box.setSpacing(spacing)
    box.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item, stretch)
        else:
            box.addWidget(item, stretch)
    return box
