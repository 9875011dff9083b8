"""Space, as a foot pedal sends it: however long it is held, and however it bounces, it is one press."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

_BOUNCE_MS = 60


class Pedal(QObject):
    """A shortcut comes before the button that has the focus, and after a text field."""

    def __init__(self, owner: QWidget, press: Callable[[], object], insist: Callable[[], object]) -> None:
        super().__init__(owner)
        self._released_ms: int | None = None
        self._bounced = False
        self._keys = [QShortcut(QKeySequence(keys), owner) for keys in ("Space", "Shift+Space")]
        for key, action in zip(self._keys, (press, insist), strict=True):
            key.setAutoRepeat(False)
            key.activated.connect(partial(self._press, action))
        owner.window().windowHandle().installEventFilter(self)

    def enable(self, enabled: bool) -> None:
        for key in self._keys:
            key.setEnabled(enabled)

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        """X11 repeats a key as a release and a press, which Qt now and then takes for real ones."""
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Space:
            if event.type() == QEvent.Type.KeyRelease:
                self._released_ms = event.timestamp()
            elif event.type() == QEvent.Type.ShortcutOverride and self._released_ms is not None:
                self._bounced = 0 <= event.timestamp() - self._released_ms < _BOUNCE_MS
        return False

    def _press(self, action: Callable[[], object]) -> None:
        if not self._bounced:
            action()
