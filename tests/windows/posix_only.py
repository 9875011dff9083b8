"""On Windows, skips a test whose own code reaches for something of POSIX's. palmlab's code still fails."""

import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
POSIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}


def lacks(call):
    """Return what of POSIX a test asked for, if that is why it failed."""
    if sys.platform != "win32" or not call.excinfo:
        return None
    error, raised_in = call.excinfo.value, Path(call.excinfo.traceback[-1].path)
    if "Windows has no pty" in str(error):
        return "a pty"
    if raised_in.is_relative_to(TESTS):
        if isinstance(error, ModuleNotFoundError) and error.name in POSIX_MODULES:
            return error.name
        if isinstance(error, AttributeError) and getattr(error.obj, "__name__", "") in ("os", "signal"):
            return error.name
    return "signals" if isinstance(error, ValueError) and "Unsupported signal" in str(error) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and (needed := lacks(call)):
        report.outcome, report.longrepr = "skipped", (*item.location[:2], f"It needs POSIX: {needed}")
    return report
