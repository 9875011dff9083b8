import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["PYTEST_QT_API"] = "pyside6"
pytest_plugins = ["tests.plugins.installing", "tests.windows.posix_only"]
try:
    import PySide6.QtWidgets  # noqa: F401

    pytest_plugins.append("pytestqt.plugin")
except ImportError:
    if os.environ.get("CI"):  # CI installs the libraries, and must not pass without the window's tests.
        raise

pytest.register_assert_rewrite("palmlab_drivers.contract")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of other makers' data, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared, with the measured spectra and other makers' cubes, is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _private_state(tmp_path_factory):
    """Keep the tests' logs, locks and window settings out of the user's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PALMLAB_HOME", str(tmp_path_factory.mktemp("home")))
        if sys.platform != "win32":  # There it can fail. Here only a power cut would show it, and it is slow.
            patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture
def processes():
    """For a test whose analyses run in processes of their own, as they do for users."""


@pytest.fixture(autouse=True)
def _judged_here(request):
    from tests.in_process import judge_here

    with pytest.MonkeyPatch.context() as patch:
        if "processes" not in request.fixturenames:
            judge_here(patch)
        yield
