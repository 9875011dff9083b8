"""Where no window can open, palmlab says what to do, and Qt aborts nothing."""

import subprocess
import sys

import pytest

from palmlab.core.errors import PalmlabError
from palmlab.gui.launch import launch, window_problem

linux = pytest.mark.skipif(sys.platform != "linux", reason="Displays and Debian's packages are Linux's")


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr("palmlab.gui.launch._PROBE_TIMEOUT_S", 300)


@pytest.fixture
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "XDG_SESSION_TYPE"):
        monkeypatch.delenv(name, raising=False)


def test_offscreen_counts_as_a_display(no_display, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    assert window_problem() == ""


@linux
def test_no_display(no_display):
    with pytest.raises(PalmlabError, match=r"There is no display.*palmlab --help"):
        launch(None)


@linux
def test_a_display_that_is_not_there(no_display, monkeypatch, tmp_path):
    monkeypatch.setenv("DISPLAY", f"{tmp_path}/socket:0")
    problem = window_problem()
    assert "cannot be reached" in problem or "apt install" in problem  # Qt needs its libraries to try.


@linux
def test_a_library_that_will_not_load(monkeypatch, tmp_path):
    (tmp_path / "libEGL.so.1").write_bytes(b"not a library")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    problem = window_problem()
    assert "libEGL.so.1" in problem
    assert "sudo apt install libegl1" in problem


def test_an_unknown_platform(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "nonsense")
    assert "Unset QT_QPA_PLATFORM" in window_problem()


def test_heavy_libraries_load_only_where_they_are_needed():
    script = (
        "import sys, palmlab.gui.launch; assert 'PySide6' not in sys.modules; "
        "import palmlab.gui.application; print(*{'numba', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split() == []
    )
