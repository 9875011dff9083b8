"""The real program, in which a sweep is started by keys. It says when it is under way, to be ended then."""

import sys
from contextlib import ExitStack
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from palmlab.gui import application
from tests.gui.operating import Operator


def operate(subject, held):
    (window,) = [w for w in QApplication.topLevelWidgets() if isinstance(w, application.Window)]
    operator = Operator(window)
    operator.until(lambda: operator.space)
    operator.check_in(subject)
    held.enter_context(operator.mid_sweep())
    print(operator.space.session.job.progress.done, flush=True)


if __name__ == "__main__":
    qt = QApplication([])
    with ExitStack() as held:
        QTimer.singleShot(0, lambda: operate(sys.argv[2], held))
        application.run(Path(sys.argv[1]))
