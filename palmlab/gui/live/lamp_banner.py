"""The lamp guard's state, on every page."""

import time

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from palmlab.gui.app.session import Session
from palmlab.gui.widgets.basic import Button, Text

_SWITCH = {
    "off": "○ Lamps are off: switch on",
    "warming": "● Lamps are warming up: switch off",
    "on": "● Lamps are on: switch off",
    "unknown": "? Lamps: unknown",
}


class LampBanner(Text):
    """An alarm across the window, with a beep each second. `switch` is for the status line."""

    def __init__(self, session: Session) -> None:
        super().__init__(role="alarm")
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._session, self._off, self._beeped_s = session, False, 0.0
        self._owner: object = None
        self.switch = Button("", self._switch, "small")

    def refresh(self, owner: object) -> None:
        session, self._owner = self._session, owner
        status = session.station.lamps.status()
        self._off = status.state == "off"
        self.setText(status.alarm or f"{status.cut_off} Lift the hand, and let it cool.")
        self.setVisible(bool(status.alarm or status.rest_s))
        if status.alarm and time.monotonic() - self._beeped_s >= 1:
            self._beeped_s = time.monotonic()
            QApplication.beep()
            session.sounded.emit("alarm")
        self.switch.setVisible(session.station.lamps.config.controlled)
        self.switch.setText(_SWITCH[status.state])
        self.switch.setEnabled(not (self._off and (session.job or status.rest_s)))

    def _switch(self) -> None:
        if self._off:
            self._session.switch_lamps_on(self._owner)
        else:
            self._session.switch_lamps_off()
