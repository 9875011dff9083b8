"""Labels and samples that look wrong, each beside its evidence."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from palmlab.core.words import counted
from palmlab.gui.app import background_tasks
from palmlab.gui.app.background_tasks import ShownSuspect
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import shown_in
from palmlab.gui.app.wording import with_visits
from palmlab.gui.pages.findings_panel import FittedImage
from palmlab.gui.widgets.basic import Button, Text, column, panel, row
from palmlab.gui.widgets.picture import grey_image
from palmlab.gui.widgets.table import Table
from palmlab.jobs.pools import run_in_process

_COLUMNS = {"Looks like": 150, "Volunteers": 0}
_KINDS = {
    "same_palm": "One palm, two IDs",
    "stray": "A stray sample",
    "duplicate": "A duplicate",
    "blank": "A blank",
    "doubtful_roi": "A doubtful ROI",
    "wrong_hand": "The wrong hand",
}
_MOST_PICTURES = 3


class SuspectsPanel(QWidget):
    """`search` fills it. `chosen` gives the cubes to correct, as a list of `CubeRecord`."""

    chosen = Signal(list)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._revision = session, -1
        self.table = Table[ShownSuspect]("suspects", _COLUMNS, lambda one: (_KINDS[one.kind], one.subjects))
        self.status, self.reason = Text(role="muted"), Text()
        self.mark = Text("SIMULATED", "simulated", wrap=False)
        self.again, self.select = Button("", self._search_or_stop), Button("", self._select, "primary")
        self.pictures = [
            (FittedImage("Evidence", QImage()), Text(role="muted")) for _ in range(_MOST_PICTURES)
        ]
        tiles = [(column(caption, (image, 1), spacing=2), 1) for image, caption in self.pictures]
        self._evidence = panel(
            column(self.reason, (row(*tiles, spacing=6), 1), row(self.mark, None, self.select))
        )
        listing = column(row((self.status, 1), self.again), (self.table, 1), spacing=6)
        self.setLayout(row((listing, 3), (column((self._evidence, 1)), 5)))
        policy = self._evidence.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self._evidence.setSizePolicy(policy)
        self.table.picked.connect(self._show)
        self.table.entered.connect(self._select)
        session.changed.connect(self._refresh)
        session.withdrawn.connect(self._forget)
        self._forget()

    @property
    def searching(self) -> bool:
        return self._session.job is not None and self._session.job.owner is self

    def search(self) -> None:
        """Look for suspects in another process, unless the study is as it was at the last look."""
        if not self.searching and self._revision != self._session.study.registry.revision():
            self._forget()
            work = partial(run_in_process, partial(background_tasks.find_suspects, self._session.study))
            self._session.start(self, "Looking for suspects", work, self._found, shown_in(self.status))

    def _search_or_stop(self) -> None:
        if self.searching:
            self._session.cancel()
        else:
            self._revision = -1
            self.search()

    def _refresh(self) -> None:
        self.again.setText("Cancel" if self.searching else "Look again")
        if self.searching:
            self.status.tell("info", "Comparing the palms…")

    def _found(self, found: tuple[int, list[ShownSuspect]]) -> None:
        self._revision, suspects = found
        self.status.tell(
            "warn" if suspects else "good", counted(len(suspects), "suspect") if suspects else "No suspects"
        )
        self.table.fill(suspects)
        self.table.selectRow(0)

    def _forget(self) -> None:
        self._revision = -1
        self.status.clear()
        self.table.fill([])
        self._refresh()

    def _show(self) -> None:
        suspect = self.table.chosen
        self._evidence.setVisible(suspect is not None)
        evidence = suspect.evidence if suspect else []
        for place, (image, caption) in enumerate(self.pictures):
            text, pixels = evidence[place] if place < len(evidence) else ("", None)
            image.display(QImage() if pixels is None else grey_image(pixels))
            caption.setText(text)
        self.reason.setText(with_visits(suspect.reason) if suspect else "")
        if suspect:
            self.mark.setVisible(any(cube.simulated for cube in suspect.cubes))
            self.select.setText(f"Select {counted(len(suspect.cubes), 'cube')} to correct")

    def _select(self) -> None:
        if suspect := self.table.chosen:
            self.chosen.emit(list(suspect.cubes))
