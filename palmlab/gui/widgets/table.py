"""A searchable table that formats only the rows in view, so that its size does not matter."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, Generic, TypeVar

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from palmlab.gui.widgets.basic import Entry

Item = TypeVar("Item")
Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_DISPLAY = Qt.ItemDataRole.DisplayRole


class _Model(QAbstractTableModel):
    def __init__(self, header: Sequence[str], cells: Callable[[Any], Sequence[object]]) -> None:
        super().__init__()
        self.header, self.cells = header, cells
        self.items: Sequence[Any] = ()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.items)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.header)

    def data(self, index: Index, role: int = _DISPLAY) -> str | None:
        return str(self.cells(self.items[index.row()])[index.column()]) if role == _DISPLAY else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> str | None:
        return self.header[section] if role == _DISPLAY and orientation == Qt.Orientation.Horizontal else None


class Table(QTableView, Generic[Item]):
    """`widths` gives each column's name and width; the last takes what is left."""

    picked = Signal()  # The selection has changed.
    entered = Signal()

    def __init__(
        self, name: str, widths: Mapping[str, int], cells: Callable[[Item], Sequence[object]]
    ) -> None:
        super().__init__()
        self.search = Entry(f"Search {name}", hint=f"Search {name}")
        self.search.textChanged.connect(self._filter)
        self.normalised: Callable[[str], str] = str  # What is searched for, given what was typed.
        self._all: Sequence[Item] = ()
        self._keys: Sequence[str] = ()
        self._model = _Model(list(widths), cells)
        self._model.setParent(self)
        self.setModel(self._model)
        self.setAccessibleName(name)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(28)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setSectionsClickable(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for section, width in enumerate(widths.values()):
            header.resizeSection(section, width)
        self.selectionModel().selectionChanged.connect(lambda: self.picked.emit())
        self.doubleClicked.connect(lambda: self.entered.emit())

    @property
    def items(self) -> Sequence[Item]:
        """Those that the search leaves."""
        return self._model.items

    @property
    def chosen(self) -> Item | None:
        return next(iter(self.selection), None)

    @property
    def selection(self) -> list[Item]:
        """In the table's order."""
        spans = [(span.top(), span.bottom() + 1) for span in self.selectionModel().selection()]  # type: ignore[attr-defined]
        return [self.items[index] for index in sorted({index for span in spans for index in range(*span)})]

    def fill(self, items: Sequence[Item], keys: Sequence[str] = ()) -> None:
        """`keys` hold, in `casefold` form, what each item can be found by."""
        self._all, self._keys = items, keys
        self._filter()

    def choose(self, wanted: Callable[[Item], bool]) -> bool:
        """Select the items that are wanted, or the first where only one can be. Return whether any is."""
        rows = [index for index, item in enumerate(self.items) if wanted(item)]
        if self.selectionMode() == QAbstractItemView.SelectionMode.SingleSelection:
            rows = rows[:1]
        spans, flags = QItemSelection(), QItemSelectionModel.SelectionFlag
        for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
            ends = [self._model.index(index, 0) for _, index in run]
            spans.select(ends[0], ends[-1])
        if rows:
            self.selectionModel().setCurrentIndex(self._model.index(rows[0], 0), flags.NoUpdate)
            self.selectionModel().select(spans, flags.ClearAndSelect | flags.Rows)
        return bool(rows)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.entered.emit()
        else:
            super().keyPressEvent(event)

    def _filter(self) -> None:
        items = self._all
        if words := self.normalised(self.search.text().casefold()).split():
            found: Sequence[int] = range(len(self._keys))
            for word in words:
                found = [index for index in found if word in self._keys[index]]
            items = [items[index] for index in found]
        self._model.beginResetModel()
        self._model.items = items
        self._model.endResetModel()
        self.picked.emit()
