"""Fixtures that install plug-ins apart from palmlab."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def lab_site(tmp_path_factory):
    """A folder into which pip has installed the package in `lab`, with no network."""
    folder = tmp_path_factory.mktemp("lab")
    source = shutil.copytree(Path(__file__).with_name("lab"), folder / "source")
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check", "--quiet"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "-t", folder / "site", source], check=True
    )
    return folder / "site"


@pytest.fixture
def install(monkeypatch):
    """Makes a folder of installed packages visible, as after a restart."""

    from palmlab.rig import registry

    def install(site):
        monkeypatch.syspath_prepend(site)
        registry._installed.cache_clear()

    yield install
    registry._installed.cache_clear()


@pytest.fixture
def lab(lab_site, install):
    install(lab_site)
