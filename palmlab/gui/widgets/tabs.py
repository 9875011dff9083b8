"""A row of buttons of which one is down, and views that it chooses among."""

from collections.abc import Iterable, Mapping
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from palmlab.gui.widgets.basic import Button, column, row


class Switch(QWidget):
    changed = Signal()

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__()
        self.buttons = {name: Button(name, partial(self.choose, name), "small") for name in names}
        self.setLayout(row(*self.buttons.values(), None, spacing=4))
        for button in self.buttons.values():
            button.setCheckable(True)
        self.choose(next(iter(self.buttons)))

    def choose(self, chosen: str) -> None:
        self.chosen = chosen
        for name, button in self.buttons.items():
            button.setChecked(name == chosen)
        self.changed.emit()


class Tabs(QWidget):
    def __init__(self, views: Mapping[str, QWidget]) -> None:
        super().__init__()
        self.switch, stack = Switch(views), QStackedWidget()
        for view in views.values():
            stack.addWidget(view)
        self.setLayout(column(self.switch, (stack, 1)))
        self.switch.changed.connect(lambda: stack.setCurrentWidget(views[self.switch.chosen]))

    def open(self, name: str) -> None:
        self.switch.choose(name)
