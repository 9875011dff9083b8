"""The Qt application: its signals, its faults and its garbage."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QApplication

from palmlab.core.user_folders import user_folder
from palmlab.gui.app.wording import REMEDIES
from palmlab.gui.window import Window
from palmlab.jobs.log import explain
from palmlab.study.folder import StudyFolder

_COLLECT_MS = 200
_TICKS_A_FULL_COLLECTION = 150
# Each call into Qt gives up the interpreter, and by default a busy thread would then keep it for 5 ms.
_SWITCH_INTERVAL_S = 0.0002


def run(folder: Path | None) -> None:
    if folder:
        StudyFolder.open(folder)  # A wrong name is the command's error.
    application = QApplication.instance() or QApplication(["palmlab"])
    assert isinstance(application, QApplication)
    path = user_folder("config") / "window.ini"
    window = Window(QSettings(str(path), QSettings.Format.IniFormat))
    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
                before = signal.signal(number, lambda *_: QTimer.singleShot(0, application.exit))
                stack.callback(signal.signal, number, before)
        stack.callback(setattr, sys, "excepthook", sys.excepthook)
        sys.excepthook = lambda _kind, error, _traceback: window.notice.tell("bad", explain(error, REMEDIES))
        stack.enter_context(responsive())
        stack.callback(window.release)  # A signal, or the desktop, ends the loop without the window.
        # When the desktop logs off, the process may end as soon as `aboutToQuit` has been handled.
        application.commitDataRequest.connect(lambda _: application.aboutToQuit.connect(window.release))
        window.show()
        if folder:
            window.open_study(folder)
        application.exec()


@contextmanager
def responsive() -> Iterator[None]:
    """Garbage is collected on this thread only, as Qt's objects need, and never among the loaded modules.

    The timer also lets Python see a signal while Qt waits for events.
    """
    ticks, timer, interval_s = count(1), QTimer(), sys.getswitchinterval()
    timer.timeout.connect(lambda: gc.collect(1 if next(ticks) % _TICKS_A_FULL_COLLECTION else 2))
    timer.start(_COLLECT_MS)
    gc.disable()
    gc.freeze()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    try:
        yield
    finally:
        timer.stop()
        sys.setswitchinterval(interval_s)
        gc.unfreeze()
        gc.enable()
