"""The console of a text filter: a line out, the exact bytes back, and how the profile reads them."""

from collections.abc import Callable

from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from palmlab.core.errors import InputError
from palmlab.gui.app.session import Session
from palmlab.gui.widgets.basic import MARKS, Button, Entry, Text, Tone, column, row
from palmlab.rig.console import Console, Exchange, line_bytes, port_alone, profile_so_far, readings, written
from palmlab.rig.draft import RigDraft
from palmlab_drivers.transports.wire import Record

_EXAMPLE_NM = 550
_MOST_EXCHANGES = 30
_TONES: dict[bool | None, Tone] = {True: "good", False: "bad", None: "info"}


class ConsolePanel(QWidget):
    """Every answer so far is read again whenever the profile changes."""

    def __init__(self, session: Session, draft: Callable[[], RigDraft], record: Record) -> None:
        super().__init__()
        self._session, self._draft = session, draft
        self.console = Console(record)
        self._exchanges: list[Exchange | str] = []
        self.line = Entry("Line to send", hint="A command from the manual")
        self.button = Button("Send", self._send)
        self.line.returnPressed.connect(self._send)
        self.log = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.log.setAccessibleName("Console")
        self.log.setPlaceholderText("Only what you type is sent, followed by the command end.")
        self.log.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.log.setMinimumHeight(70)
        bar = self.log.verticalScrollBar()
        bar.rangeChanged.connect(lambda _, most: bar.setValue(most))
        self.example = Text(role="muted")
        self.setLayout(
            column((self.log, 1), row((self.line, 1), self.button, spacing=6), self.example, spacing=6)
        )

    def reread(self) -> None:
        """Show every exchange as the present profile reads it."""
        profile, lines = profile_so_far(self._draft()), []
        for exchange in self._exchanges[-_MOST_EXCHANGES:]:
            if isinstance(exchange, str):
                lines += [MARKS["bad"] + exchange, ""]
                continue
            lines += [f"Unasked   {written(exchange.earlier)}"] if exchange.earlier else []
            lines += [f"Sent      {written(exchange.sent)}", f"Received  {written(exchange.received)}"]
            lines += [*(MARKS[_TONES[found.ok]] + found.text for found in readings(exchange, profile)), ""]
        if (text := "\n".join(lines[:-1])) != self.log.toPlainText():
            self.log.setPlainText(text)
            self.log.verticalScrollBar().setValue(self.log.verticalScrollBar().maximum())
        known = "{nm}" in profile.tune and 0 <= profile.decimals <= 9
        self.example.setText(
            f"For {_EXAMPLE_NM} nm, Tune sends: {profile.tune_command(_EXAMPLE_NM)}" if known else ""
        )
        self.example.setVisible(known)

    def _send(self) -> None:
        if self._session.job:
            return
        try:
            line = line_bytes(self.line.text(), profile_so_far(self._draft()))
            config = port_alone(self._draft())
        except InputError as error:
            self._note(str(error))
            return
        self.line.selectAll()
        self._session.start(
            self.parent(),
            "Waiting for the filter",
            lambda monitor: self.console.send(config, line, monitor.cancel),
            self._note,
            lambda failure: self._note(failure.message),
        )

    def _note(self, outcome: Exchange | str) -> None:
        self._exchanges.append(outcome)
        self.reread()
