import os
import shutil
import subprocess
import sys

SOURCES = {
    "__init__": "",
    "constants": "STEP = 1",
    "callee": """
from numba import njit
from .constants import STEP

@njit
def stepped(value):
    return value + STEP
""",
    "outer": """
from palmlab.recognition.kernel_cache import kernel
from tiny import callee

@kernel
def run(value):
    return callee.stepped(value)
""",
}


def install(folder):
    (folder / "tiny").mkdir(parents=True)
    for name, source in SOURCES.items():
        (folder / "tiny" / f"{name}.py").write_text(source)
    return folder


def run(folder, cache):
    """The kernel's answer in a new process, and how often it was loaded from the cache."""
    script = "from tiny.outer import run; print(run(10), len(run.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    printed = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=folder, env=environment)
    return tuple(map(int, printed.split()))


def test_a_kernel_is_shared_by_copies_until_a_constant_two_imports_away_changes(tmp_path):
    first, cache = install(tmp_path / "first"), tmp_path / "cache"
    assert run(first, cache) == (11, 0)
    copy = shutil.copytree(first, tmp_path / "copy")
    assert run(copy, cache) == (11, 1)
    (copy / "tiny" / "constants.py").write_text("STEP = 2")
    assert run(copy, cache) == (12, 0)


def test_a_kernel_runs_where_nothing_can_be_written(tmp_path):
    folder = install(tmp_path / "install")
    for blocked in (folder / "tiny" / "__pycache__", tmp_path / "file"):
        blocked.touch()
    assert run(folder, tmp_path / "file" / "cache") == (11, 0)
