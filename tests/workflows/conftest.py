import pytest

from palmlab.core.monitor import Monitor
from palmlab.workflows.simulation import simulate_study
from palmlab.workflows.station import Station
from palmlab.workflows.study import Study
from tests.support import captured_study, copy_of


def simulated_rois(folder):
    simulate_study(folder, 8, 4, 3, Monitor(), cropped=True, bands_nm=(560, 700, 850, 960))


@pytest.fixture
def study(tmp_path_factory, tmp_path):
    return copy_of(captured_study, tmp_path_factory, tmp_path / "study")


@pytest.fixture
def roi_study(tmp_path_factory, tmp_path):
    return copy_of(simulated_rois, tmp_path_factory, tmp_path / "rois")


@pytest.fixture
def empty(tmp_path):
    return Study.create(tmp_path / "empty")


@pytest.fixture
def station(study):
    with Station(study, real_time=False, seed=2) as opened:
        yield opened
