import pytest

from palmlab.core.monitor import Monitor
from palmlab.demo.synthetic_study import simulate_study
from palmlab.station.station import Station
from palmlab.study.folder import StudyFolder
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
    return StudyFolder.create(tmp_path / "empty")


@pytest.fixture
def station(study):
    with Station(study, real_time=False) as opened:
        yield opened
